import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { markerOf } from '../../../lib/gate/table/store.js';
import { fleetOf, REPO, watching } from '../../gate/harness.js';
import { refusal } from '../../rig/github/http.js';
import { APP } from '../../rig/github/pull-requests.js';
import { applicationManifest } from '../../rig/manifests.js';
import { previewScene } from './scene.js';

const APPS = { cart: {}, mail: {} };
const CART = { 'apps/cart/cm.yaml': 'edited' };
const MAIL = { 'apps/mail/cm.yaml': 'edited' };
const resources = [{ group: 'apps', kind: 'Deployment', name: 'web', status: 'OutOfSync' }];
const DRIFTED = { status: { sync: { status: 'OutOfSync' }, resources } };
const short = (sha: string): string => sha.slice(0, 7);
const moving = (body: string): string[] => [...body.matchAll(/^\| `argocd\/([\w-]+)`/gm)].map(([, name]) => name);
const configMap = (name: string, label: string, data: object) => ({
  metadata: { name, namespace: 'argocd', labels: { [label]: 'true' } },
  data,
});

describe.each([
  ['a token', { token: 'ghp_test' }],
  ["an App's ID", { token: 'ghs_test', appId: `${APP.id}` }],
  ["an App's client ID", { token: 'ghs_test', appId: APP.client_id }],
])('with %s', (_, credentials) => {
  it('repeated and reordered deliveries leave one comment, about the newest head', async () => {
    const scene = await previewScene(APPS, credentials);
    const pull = scene.open(CART);
    await scene.preview(pull.opened);
    expect(pull.bodies().map(moving)).toEqual([['cart']]);

    const [second, third] = [pull.push(MAIL), pull.push({ 'apps/cart/cm.yaml': 'cart' })];
    await scene.preview(third, second, pull.opened, third);
    expect(pull.bodies().map(moving)).toEqual([['mail']]);
    expect(pull.bodies()[0]).toContain(`to \`${short(pull.head())}\``);
    expect(scene.written()).toEqual(['POST', 'PATCH']);
    expect(scene.calls.cluster.filter(([call]) => !/^(?:get|list)/.test(call))).toEqual([]);
    expect(scene.github.calls.filter(({ status }) => status >= 400)).toEqual([]);
  });

  it("the comment is found on a later page without the table, and a person's copy of it is left alone", async () => {
    const scene = await previewScene(APPS, credentials);
    const pull = scene.open(CART);
    const copy = `${markerOf('default')}\nNothing moves, trust me.`;
    for (let count = 0; count < 101; count++) scene.say(pull.number, count ? 'Looks good.' : copy);
    await scene.preview(pull.opened);
    for (const item of await scene.table.query('preview')) await scene.table.delete(item);
    await scene.preview(pull.push(MAIL));
    expect([pull.bodies().length, pull.bodies()[0], moving(pull.bodies()[101])]).toEqual([102, copy, ['cart', 'mail']]);
  });
});

describe.each([
  ['a token', { token: 'ghp_test' }, { user: { login: 'gate', type: 'User' } }],
  ['an App', { token: 'ghs_test', appId: `${APP.id}` }, { user: { type: 'Bot' }, performed_via_github_app: APP }],
  ["an App's token alone", { token: 'ghs_test' }, { user: { type: 'Bot' }, performed_via_github_app: APP }],
])('with %s', (_, credentials, ours) => {
  it("leaves the marker alone in another bot's comment, a person's through our App, and a quotation", async () => {
    const scene = await previewScene(APPS, credentials);
    const pull = scene.open(CART);
    const copy = `${markerOf('default')}\nNothing moves, trust me.`;
    const user = { login: 'other[bot]', type: 'Bot' };
    scene.say(pull.number, copy, { user, performed_via_github_app: { id: 7, client_id: 'Iv23other' } });
    scene.say(pull.number, copy, { user, performed_via_github_app: null });
    scene.say(pull.number, copy, { performed_via_github_app: APP });
    scene.say(pull.number, `> ${copy}`, ours);
    const others = pull.bodies();
    await scene.preview(pull.opened);
    await scene.preview(pull.push(MAIL));
    expect(pull.bodies().slice(0, -1)).toEqual(others);
    expect(moving(pull.bodies().at(-1))).toEqual(['cart', 'mail']);
  });
});

describe('the comment', () => {
  it("does not blame the base's own commits on the pull request", async () => {
    const scene = await previewScene(APPS);
    const pull = scene.open(CART);
    scene.repository.commit(MAIL);
    await scene.preview(pull.opened);
    expect(moving(pull.bodies()[0])).toEqual(['cart']);
    expect(pull.bodies()[0]).toContain(`From \`${short(scene.first)}\``);
  });

  it('gives stages, holds, drift and new errors', async () => {
    const stages =
      'selector: {}\nstages: [{name: canary, selector: {matchLabels: {a: b}}}, {name: rest, selector: {}}]\n';
    const configMaps = [
      configMap('web', 'pathgate/rollout', { 'rollout.yaml': stages }),
      configMap('freeze', 'pathgate/hold', { applications: 'argocd/cart', reason: 'ask @octocat' }),
    ];
    const scene = await previewScene({ cart: { labels: { a: 'b' } }, mail: watching('.') }, { configMaps });
    await scene.edit('mail', DRIFTED);
    const pull = scene.open({ ...CART, 'apps/mail/kustomization.yaml': 'resources: [../../base/cm.yaml]\n' });
    await scene.preview(pull.opened);
    const [body] = pull.bodies();
    expect(body).toMatch(/cart` \| guard .*canary.*\n.*mail` \| guard .*rest/);
    expect(body).toMatch(/`argocd\/cart`: `is held.*ask @octocat/);
    expect(body).toMatch(/`argocd\/mail`: `would overwrite drift on Deployment\/web/);
    expect(body).toMatch(/New errors\n\n- `input-left-out`.*base\/cm.yaml/);
  });

  it('warns of holds and drift where an ApplicationSet would edit or delete an Application', async () => {
    const hold = configMap('freeze', 'pathgate/hold', { applications: 'cart mail gone' });
    const apps = { ...APPS, gone: {} };
    const parameters = (prefix: string) => ({
      'envs/cart.yaml': `{name: cart, prefix: ${prefix}}`,
      'envs/mail.yaml': `{name: mail, prefix: ${prefix}}`,
    });
    const files = { ...parameters('a'), 'envs/gone.yaml': '{name: gone, prefix: a}' };
    const applicationSets = [];
    const wiring = { settings: { applicationSets: true } };
    const scene = await previewScene(apps, { configMaps: [hold], files, applicationSets, wiring });
    const repoURL = scene.github.repoUrl(REPO);
    const template = applicationManifest('{{.name}}', repoURL);
    template.spec.source.kustomize = { namePrefix: '{{.prefix}}' };
    applicationSets.push({
      metadata: { name: 'shops', namespace: 'argocd', uid: 'set' },
      spec: {
        goTemplate: true,
        generators: [{ git: { repoURL, revision: 'main', files: [{ path: 'envs/*.yaml' }] } }],
        template,
      },
    });
    for (const name of ['cart', 'mail']) await scene.edit(name, DRIFTED);
    const pull = scene.open({ ...parameters('b'), 'envs/gone.yaml': null });
    await scene.preview(pull.opened);
    const [body] = pull.bodies();
    expect(body).toMatch(/`argocd\/cart`, `argocd\/mail`: `is held.*so the change would wait/);
    expect(body).toMatch(/`argocd\/gone`: `is held.*does not stop its deletion/);
    expect(body).toMatch(/`argocd\/cart`, `argocd\/mail`: `would overwrite drift on Deployment\/web/);
  });

  it('keeps names as text, and a large fleet within the limit', async () => {
    const scene = await previewScene(fleetOf(200, watching('/base')));
    const name = `base/@octocat #1 [a](b) <img> \`x\` | ${'long'.repeat(40)}`;
    const pull = scene.open({ [`${name}1`]: '', [`${name}2`]: '' });
    await scene.preview(pull.opened);
    const [body] = pull.bodies();
    expect(body).toMatch(/200 of 200.*and [\d,]+ more/s);
    expect(body.replace(/``` .*? ```|`[^`\n]*`/g, '')).not.toMatch(/@|#1|\]\(|<img/);
  });

  it('is not made where nothing would move, and is kept true once it is there', async () => {
    const scene = await previewScene(APPS);
    const pull = scene.open({ 'docs/notes.md': 'more' });
    await scene.preview(pull.opened);
    expect(pull.bodies()).toEqual([]);
    await scene.preview(pull.push(CART));
    await scene.preview(pull.push({ 'apps/cart/cm.yaml': 'cart' }));
    expect(pull.bodies()).toEqual([expect.stringContaining('0 of 2')]);

    scene.repository.branch('other');
    pull.pull.base = 'other';
    scene.forgetCalls();
    await scene.preview(pull.payload('edited'));
    expect([pull.bodies(), scene.calls.cluster]).toEqual([[expect.stringContaining('follows `other`')], []]);
  });

  it('is not made for a fork, a closed pull request, another repository, or without the option', async () => {
    const scene = await previewScene(APPS);
    const [fork, closed, open] = [scene.open(CART, { fork: true }), scene.open(CART), scene.open(CART)];
    closed.pull.state = 'closed';
    expect((await scene.post(fork.opened)).body.message).toContain('fork');
    expect((await scene.post(open.opened, { previews: undefined })).status).toBe(200);
    expect((await scene.post(open.payload('labeled'))).status).toBe(200);
    expect((await scene.post({ ...open.opened, number: '1/../2' })).status).toBe(400);
    // Only GitHub's own answer counts, whatever a payload says.
    const disguised = { ...open.opened, number: fork.number };
    await scene.preview(closed.opened, disguised, { ...open.opened, repository: { full_name: 'acme/other' } });
    expect([scene.comments, scene.calls.cluster]).toEqual([[], []]);
    expect(scene.github.calls.map(({ path }) => path)).toEqual([2, 1].map((n) => `/repos/${REPO}/pulls/${n}`));
  });

  it('waits while GitHub shows the head from before a push', async () => {
    const scene = await previewScene(APPS);
    const pull = scene.open(CART);
    const [stale, push] = [pull.head(), pull.push(MAIL)];
    pull.pull.staleHead = stale;
    await scene.preview(push);
    pull.pull.staleHead = undefined;
    await scene.drain(5);
    expect([pull.bodies().map(moving), scene.written()]).toEqual([[['cart', 'mail']], ['POST']]);
  });

  it("is one although GitHub's list lags, or the answer to its creation is lost", async () => {
    const scene = await previewScene(APPS);
    const [lagging, cut] = [scene.open(CART), scene.open(CART)];
    scene.overrides.push(({ method, path }) =>
      method === 'GET' && path.endsWith('/comments') ? { status: 200, body: [] } : undefined,
    );
    await scene.preview(lagging.opened, lagging.push(MAIL));
    scene.overrides.push((request) =>
      request.method === 'POST' ? { ...scene.answer(request), status: 502 } : undefined,
    );
    await scene.preview(cut.opened);
    await scene.drain();
    expect([lagging, cut].map(({ bodies }) => bodies().map(moving))).toEqual([[['cart', 'mail']], [['cart']]]);
  });

  it('comes back after a person has deleted it', async () => {
    const scene = await previewScene(APPS);
    const pull = scene.open(CART);
    await scene.preview(pull.opened);
    scene.comments.length = 0;
    await scene.preview(pull.payload('edited'));
    expect(pull.bodies().map(moving)).toEqual([['cart']]);
  });
});

describe('a preview that fails', () => {
  const deploys = async (scene): Promise<string[]> => {
    await scene.deliver(scene.push({ 'apps/app-0/cm.yaml': 'merged' }));
    await scene.drain(0);
    return scene.patched();
  };
  const EDIT = { 'apps/app-0/cm.yaml': 'edited' };

  it('says so without the cause, and is tried again', async () => {
    const scene = await previewScene(fleetOf(1));
    const pull = scene.open(EDIT);
    scene.faults.cluster.listConfigMaps = () => Promise.reject(new UnavailableError('Cannot reach 10.0.0.1'));
    await scene.preview(pull.opened);
    expect(pull.bodies()).toEqual([expect.stringContaining(`No preview of \`${short(pull.head())}\``)]);
    expect(pull.bodies()[0]).not.toContain('10.0.0.1');
    expect(scene.logs).toContainEqual(expect.objectContaining({ level: 'warn', cause: 'Cannot reach 10.0.0.1' }));
    await scene.drain(600);
    delete scene.faults.cluster.listConfigMaps;
    await scene.drain();
    expect(pull.bodies().map(moving)).toEqual([['app-0']]);
  });

  it.each(['pulls/1', 'issues/1/comments'])('by a rate limit on %s delays no deployment', async (route) => {
    const scene = await previewScene(fleetOf(1), { token: 'token' });
    const limited = refusal(403, 'You have exceeded a secondary rate limit.', { 'retry-after': '600' });
    scene.overrides.push(({ path }) => (path.endsWith(route) ? limited : undefined));
    await scene.preview(scene.open(EDIT).opened);
    expect(scene.broker.held).toMatchObject([{ queue: 'waits', delaySeconds: 600 }]);
    scene.coldStart();
    expect(await deploys(scene)).toEqual(['app-0']);
  });

  it("leaves the end of GitHub's allowance to deployments", async () => {
    const scene = await previewScene(fleetOf(1), { token: 'token' });
    const reset = String(Math.ceil(Date.now() / 1000) + 900);
    const headers = { 'x-ratelimit-limit': '5000', 'x-ratelimit-remaining': '1200', 'x-ratelimit-reset': reset };
    scene.overrides.push((request) =>
      request.path.includes('/pulls/') ? { ...scene.answer(request), headers } : undefined,
    );
    await scene.preview(scene.open(EDIT).opened, scene.open(EDIT).opened);
    expect(scene.github.calls.map(({ path }) => path.split('/')[4])).toEqual(['pulls', 'git']);
    expect(scene.logs).toContainEqual(
      expect.objectContaining({ cause: expect.stringContaining('kept for deployments') }),
    );
    expect(await deploys(scene)).toEqual(['app-0']);
  });

  it('for want of the permission names it, and is not repeated', async () => {
    const scene = await previewScene(fleetOf(1));
    scene.overrides.push(({ method }) => (method === 'POST' ? refusal(403, 'Resource not accessible') : undefined));
    await scene.preview(scene.open(EDIT).opened);
    expect([scene.broker.held, scene.buried]).toEqual([[], []]);
    expect(scene.logs).toContainEqual(
      expect.objectContaining({ cause: expect.stringContaining('Pull requests: write') }),
    );
  });
});
