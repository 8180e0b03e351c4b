import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { fleetOf, REPO } from '../../gate/harness.js';
import { applicationManifest } from '../../rig/manifests.js';
import { configMap, connectedScene, deployment, managed, resource } from './connected.js';
import { previewScene } from './scene.js';

const CART = { cart: {} };
const NEW_IMAGE = [deployment({ image: 'web:2' })];
const secret = (data: object, rest = {}) => resource('Secret', 'keys', { data, ...rest });
const child = (name: string, spec: object, kind = 'Application') =>
  resource(kind, name, { metadata: { namespace: 'argocd' }, spec }, 'argoproj.io/v1alpha1');
const each = (apps: object, manifests: object[]) =>
  Object.fromEntries(Object.keys(apps).map((name) => [name, manifests]));
const numbered = (count: number, text: string) => Array.from({ length: count }, (_, at) => `${text} ${at}`);
/** What GitHub would take for Markdown: all but fenced blocks and code spans. */
const outsideCode = (body: string): string =>
  body.replace(/^```diff\n.*?^ {0,3}`{3,} *$/gms, '').replace(/``` .*? ```|`[^`\n]*`/g, '');

describe('the diff', () => {
  it('is shown for each resource, and a Synced Application costs two renders', async () => {
    const scene = await connectedScene({ cart: {}, mail: {} }, [deployment(), configMap({ a: 'b' }, 'old')]);
    const pull = scene.open({ cart: [configMap({ 'app.ini': 'a\n\tb\n' }, 'new'), ...NEW_IMAGE] });
    const body = await scene.commentOn(pull);
    expect(body).toContain(
      [
        '**`argocd/cart`** differs in 3 resources.',
        '- Resources created: `ConfigMap/new`',
        '- Resources changed: `Deployment/web`',
        '- Resources deleted: `ConfigMap/old`',
        '',
        '<details><summary>Diff</summary>',
        '',
        '`ConfigMap/new` created',
        '```diff',
        '@@ -0,0 +1,8 @@',
        '+apiVersion: v1',
        '+data:',
        '+  app.ini: |',
        '+    a',
        '+    \\tb',
      ].join('\n'),
    );
    expect(body).toMatch(/^- +image: web:1\n\+ +image: web:2$/m);
    expect(scene.argo.calls).toEqual([
      ['cart', pull.head()],
      ['cart', scene.first],
    ]);
  });

  it('leaves the other sources at what is deployed', async () => {
    const scene = await connectedScene(CART, [deployment()]);
    const own = { repoURL: scene.repoURL, path: 'apps/cart', targetRevision: 'main' };
    const sources = [{ repoURL: 'https://charts.example', chart: 'web', targetRevision: '1.*' }, own];
    await scene.edit('cart', { spec: { source: null, sources } });
    const pull = scene.open({ cart: NEW_IMAGE });
    await scene.commentOn(pull);
    const syncResult = { revisions: ['1.4.0', scene.first], sources };
    await scene.edit('cart', { status: { operationState: { syncResult } } });
    await scene.commentOn(pull);
    expect(scene.argo.calls.map(([, ...revisions]) => revisions)).toEqual(
      ['', '1.4.0'].flatMap((chart) => [
        [chart, pull.head()],
        [chart, scene.first],
      ]),
    );
  });

  it('says that nothing new renders, but never where there is a Secret', async () => {
    const plain = await connectedScene(CART, [deployment(), configMap({})]);
    expect(await plain.propose({ cart: [configMap({}), deployment()] })).toContain(
      'renders nothing new, so this starts no sync',
    );
    const listed = [resource('List', '', { items: [secret({ a: '++++++++' })] })];
    const body = await (await connectedScene(CART, listed)).propose({ cart: listed });
    expect(body).toContain("shows no difference, and may still sync. Secrets' values are not compared.");
    expect(body).not.toContain('nothing new');
  });

  it("names a parent's children, and does not promise what an edit of their sources would undo", async () => {
    const values = (text: string) => ({ source: { helm: { values: text } } });
    const scene = await connectedScene({ cart: {}, root: {} }, [deployment()]);
    scene.merge({ root: [child('cart', values('a: 1')), child('old', {})] });
    await scene.drifted(managed(deployment({ replicas: 5 }), { 'f:spec': { 'f:replicas': {} } }));
    const body = await scene.propose({
      root: [child('cart', values('a: 2')), child('shops', {}, 'ApplicationSet')],
      cart: [deployment()],
    });
    expect(body).toContain(
      '- Children created: `ApplicationSet/argocd/shops`\n- Children changed: `Application/argocd/cart`\n- Children deleted: `Application/argocd/old`',
    );
    expect(body).toMatch(/^\+ +values: 'a: 2'$/m);
    expect(body).toMatch(/cart`\*\* shows no difference.*Its parent would also edit.*\n.*overwritten.*spec.replicas/);
  });

  it('does not say that a resource is deleted where nothing prunes it', async () => {
    const scene = await connectedScene({ cart: { syncPolicy: { automated: {} } } }, [deployment()]);
    expect(await scene.propose({ cart: [] })).toContain('not pruned automatically: `Deployment/web`');
  });

  it('is not asked for where an ApplicationSet would create, delete or edit the Application', async () => {
    const applicationSets = [];
    const files = { 'envs/cart.yaml': '{name: cart, prefix: a}', 'envs/gone.yaml': '{name: gone, prefix: a}' };
    const settings = { applicationSets: true };
    const scene = await connectedScene({ cart: {}, gone: {} }, [], { files, applicationSets, settings });
    const template = applicationManifest('{{.name}}', scene.repoURL);
    template.spec.source.kustomize = { namePrefix: '{{.prefix}}' };
    const generators = [{ git: { repoURL: scene.repoURL, revision: 'main', files: [{ path: 'envs/*.yaml' }] } }];
    const metadata = { name: 'shops', namespace: 'argocd', uid: 'set' };
    applicationSets.push({ metadata, spec: { goTemplate: true, generators, template } });
    await scene.drifted();
    const edits = {
      'envs/cart.yaml': '{name: cart, prefix: b}',
      'envs/gone.yaml': null,
      'envs/new.yaml': '{name: new, prefix: a}',
    };
    const body = await scene.commentOn(scene.open({}, edits));
    expect(body).toMatch(
      /cart`, as `its sources would be edited.*\n.*gone`, as `it would be deleted`\n.*new`, as `Argo CD does not have it yet/,
    );
    expect([body.includes('would overwrite drift'), scene.argo.calls]).toEqual([true, []]);
  });

  it('gives way to a hint with no connection', async () => {
    const scene = await previewScene(CART);
    const pull = scene.open({ 'apps/cart/cm.yaml': 'edited' });
    await scene.preview(pull.opened);
    expect(pull.bodies()[0]).toMatch(/\n\n<sub>.*Connect it to Argo CD's API.*<\/sub>$/);
    expect(pull.bodies()[0]).not.toContain('What would change');
  });
});

describe('a failure', () => {
  it("is said in its place, without Argo CD's address or an unforeseen message", async () => {
    const apps = { away: {}, cart: {}, odd: {} };
    const scene = await connectedScene(apps, [deployment()]);
    const away = new UnavailableError("Argo CD's API at https://argo.internal:8443/cd cannot be reached.");
    const body = await scene.propose({ away, cart: NEW_IMAGE, odd: new SyntaxError('password: hunter2') });
    expect(body).toContain("`argocd/away`, as `Argo CD's API cannot be reached.`");
    expect(body).toContain('`argocd/odd`, as `pathgate failed on its manifests (SyntaxError)`');
    expect(body).toContain('image: web:2');
    expect(JSON.stringify([body, scene.logs])).not.toContain('hunter2');
  });

  it('to answer in time ends the calls', async () => {
    const apps = fleetOf(12);
    const scene = await connectedScene(apps, [deployment()]);
    const { manifests } = scene.argo;
    scene.argo.manifests = (...args) => {
      scene.clock.time += 5000;
      return manifests(...args);
    };
    expect(await scene.propose(each(apps, NEW_IMAGE))).toMatch(/image: web:2.*the preview ran out of time/s);
    expect(scene.argo.calls).toHaveLength(9);
  });
});

describe('what is private', () => {
  it("is kept out of the table, the log and the queues, and a Secret's values out of the comment too", async () => {
    const applied = (text: string) => ({ annotations: { 'kubectl.kubernetes.io/last-applied-configuration': text } });
    const planted = (version: string) => {
      const value = `SECRET-MARKER-${version}`;
      return [
        configMap({ text: `PLAIN-MARKER-${version}` }),
        secret({ same: value, [version]: value }, { stringData: { more: value }, metadata: applied(value) }),
        resource('List', '', { items: [resource('Secret', 'listed', { stringData: { [version]: value } })] }),
        resource('SecretList', '', { items: [{ metadata: { name: 'bare' }, data: { [version]: value } }] }),
        resource('Wrapper', 'held', { spec: { objects: [secret({ a: value })] } }, 'example.com/v1'),
      ];
    };
    const scene = await connectedScene(CART, planted('old'));
    await scene.drifted(managed(configMap({ text: 'LIVE-MARKER' }), { 'f:data': { 'f:text': {} } }));
    const pull = scene.open({ cart: planted('new') });
    await scene.commentOn(pull);
    // This one reads the comment back from GitHub.
    const body = await scene.commentOn(pull);

    expect(body).toContain('+  text: PLAIN-MARKER-new');
    expect(body).toContain('-  old: (hidden)\n+  new: (hidden)');
    expect(body).toContain('`Wrapper/held` changed, only in what is hidden.');
    expect(body).toContain('overwritten**: `ConfigMap/settings data.text`');
    expect(body).not.toMatch(/(SECRET|LIVE)-MARKER/);
    const kept = [
      await scene.table.query(''),
      scene.calls.table,
      scene.logs,
      scene.sent,
      scene.broker.held,
      scene.buried,
    ];
    expect(JSON.stringify(kept)).toContain('previewed');
    expect(JSON.stringify(kept)).not.toContain('MARKER');
  });

  it.each([false, undefined, 'true'])('stays so where GitHub says private: %j', async (said) => {
    const scene = await connectedScene(CART, [deployment()]);
    scene.repo.private = said;
    const body = await scene.propose({ cart: NEW_IMAGE });
    expect(body).toMatch(/Resources changed: `Deployment\/web`.*--public-diffs/s);
    expect(body).not.toContain('web:2');
  });

  it('is shown in public by the setting, but not for an Application with a source elsewhere', async () => {
    const scene = await connectedScene({ cart: {}, mail: {} }, [deployment()], { settings: { publicDiffs: true } });
    scene.repo.private = false;
    const sources = [REPO, 'acme/private'].map((name) => ({ repoURL: scene.github.repoUrl(name), path: 'apps/mail' }));
    await scene.edit('mail', { spec: { source: null, sources } });
    const body = await scene.propose({ cart: NEW_IMAGE, mail: [deployment({ image: 'private:2' })] });
    expect(body).toMatch(/image: web:2.*mail`\*\* differs in 1 resource.*a source elsewhere/s);
    expect(body).not.toContain('private:2');
  });
});

describe('the comment', () => {
  it('keeps manifests as text', async () => {
    const hostile = '```\n````\n~~~\n</details>\n@octocat #1 <img src=x>\r```\u2028\u001b[31m\u202e\n';
    const manifests = (more: string) => [
      resource('ConfigMap', hostile, { '```': more, data: { [hostile]: hostile + more, line: `\r@octocat${more}` } }),
    ];
    const scene = await connectedScene(CART, manifests('a'));
    const body = await scene.propose({ cart: manifests('b') });
    expect(body).toContain('@octocat #1');
    expect(outsideCode(body).match(/@|#1|`|<[^>]*>/g)).toEqual([
      '<!-- pathgate preview: default -->',
      ...['<details>', '<summary>', '</summary>', '</details>', '<sub>', '</sub>'],
    ]);
    expect(body.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u2028\u202e]/u);
  });

  it('shares its room, so that a huge diff crowds out no other', async () => {
    const huge = (name: string) => configMap({ text: numbered(20_000, name).join('\n') }, name);
    const scene = await connectedScene({ big: {}, bigger: {}, cart: {} }, [deployment()]);
    const body = await scene.propose({
      big: [deployment(), huge('one')],
      bigger: [huge('two'), ...NEW_IMAGE],
      cart: NEW_IMAGE,
    });
    const [one, two] = ['one', 'two'].map((name) => body.split(`+    ${name} `).length);
    expect(Math.min(one, two) / Math.max(one, two)).toBeGreaterThan(0.95);
    expect(body.match(/more lines, cut for size|image: web:2/g)).toHaveLength(4);
    expect(body.length).toBeGreaterThan(64_000);
    expect(body.length).toBeLessThanOrEqual(65_536);
  });

  it('names a resource that is too large to compare', async () => {
    const lines = numbered(40_000, 'n');
    const scene = await connectedScene(CART, [configMap({ text: lines.join('\n') })]);
    const body = await scene.propose({
      cart: [
        configMap({ text: lines.toReversed().join('\n') }),
        configMap({ text: 'x'.repeat(2 ** 21) }, 'wide'),
        deployment(),
      ],
    });
    expect(body.match(/\w+(?=` \w+: too large to compare)/g)).toEqual(['settings', 'wide']);
    expect(body).toContain('image: web:1');
  });

  it.each([
    ['short', 'x'],
    ['long', '😀'.repeat(400)],
    ['escaped', '\u0001```'.repeat(100)],
  ])('fits with %s names in a large fleet, of which it renders the drifted first', async (_, text) => {
    const apps = { ...fleetOf(60), cart: {} };
    const scene = await connectedScene(apps, [deployment()]);
    await scene.drifted(managed(deployment({ replicas: 5 }), { 'f:spec': { 'f:replicas': {} } }));
    const { manifests } = scene.argo;
    let [running, most] = [0, 0];
    scene.argo.manifests = async (...args) => {
      most = Math.max(most, ++running);
      await setImmediate();
      return manifests(...args).finally(() => running--);
    };
    const many = numbered(15, text).flatMap((name) => [configMap({ [name]: text }, name), child(name, { text })]);
    const body = await scene.propose(each(apps, [deployment(), ...many]));
    expect(body.length).toBeLessThanOrEqual(65_536);
    expect(body.match(/differs in 30 resources/g)).toHaveLength(30);
    expect(body.match(/(?:more resources,|diff is) cut for size/g)).toHaveLength(30);
    expect(body).toMatch(/would stay: `Deployment\/web spec.replicas`.*and 11 more, as a preview renders at most 30/s);
    expect(outsideCode(body)).not.toContain('`');
    expect(most).toBe(4);
  });
});
