import { describe, expect, it } from 'vitest';
import { hostOf } from '../../../lib/git/refs.js';
import { startFleet } from '../../rig/fleet.js';
import { startOperator } from '../../rig/operator.js';
import { BOTH, statusWith, TABLE, VIEWS } from './support.js';

const from = (source: object) => ({ spec: { source: { path: 'apps/cart', targetRevision: 'main', ...source } } });
const CHART = from({ repoURL: 'https://charts.example', chart: 'redis', path: undefined });
const ENTERPRISE = from({ repoURL: 'git@ghe.example:acme/fleet.git' });
const idleIn = async (view, rig) =>
  (await statusWith(view, rig)).notices.find(({ code }) => code === 'nothing-served')?.message;

describe('a mixed fleet', () => {
  const apps = {
    cart: {},
    redis: CHART,
    image: from({ repoURL: 'oci://registry.example/acme/image' }),
    legacy: { mode: 'off' },
    pinned: from({ repoURL: 'https://github.com/acme/fleet', targetRevision: 'a'.repeat(40) }),
    vendor: from({ repoURL: 'https://kim:hunter2@gitlab.example/a/b/c.git' }),
  };

  it.each(VIEWS)('has the same count for each reason with %s, and raises no alarm', async (view) => {
    const rig = await startFleet(apps);
    const { census } = await statusWith(view, rig);
    expect(census).toMatchObject({ seen: 6, served: 1, passedOver: 5 });
    expect(Object.fromEntries(census.reasons.map(({ code, count }) => [code, count]))).toEqual({
      ...{ 'no-git-source': 2, 'mode-off': 1, 'fixed-revision': 1, 'other-host': 1 },
    });
    expect([await idleIn(view, rig), rig.metrics.ApplicationsUnserved]).toEqual([undefined, 0]);
  });

  it('is green, with a line for each reason', async () => {
    const { status, stdout } = await (await startOperator(apps)).pathgate('status');
    expect(status).toBe(0);
    expect(stdout).toMatch(/5 passed over:\n {2}argocd\/\w+ and 1 more: it has only Helm or OCI sources/);
    expect(stdout).toContain(
      'argocd/vendor: its repository is on gitlab.example, and githubServerUrl is https://github.com',
    );
    expect(stdout).toContain('No webhook delivery is on record');
  });

  it('has those that the selector leaves out counted, and not listed', async () => {
    const rig = await startFleet({ cart: { labels: { team: 'a' } }, mail: {} }, { settings: { selector: 'team=a' } });
    expect(await statusWith(BOTH, rig)).toMatchObject({
      applications: [{ app: 'argocd/cart' }],
      coverage: { total: 1 },
      census: { served: 1, reasons: [{ code: 'not-selected', count: 1, apps: ['argocd/mail'] }] },
    });
  });
});

describe('an installation that serves nothing', () => {
  it.for([
    [{}, {}, /sees no Application in argocd\. /],
    [{ cart: {} }, { namespaces: ['other'] }, /sees no Application in other\. .*namespaces/],
    [{ cart: {} }, { selector: 'team=typo' }, /selector,? team=typo/],
    [{ cart: {} }, { defaultMode: 'off' }, /serves none.*default mode is off\. Set pathgate\/mode/],
    [{ cart: ENTERPRISE, a: CHART, b: CHART }, {}, /3 Applications.*set githubServerUrl .* to https:\/\/ghe\.example;/],
  ])('says why in every view, logs it once, and alarms: %j %j', async ([apps, settings, message]) => {
    const rig = await startFleet(apps, { settings });
    await rig.sweep();
    for (const view of VIEWS) expect(await idleIn(view, rig), view).toMatch(message);
    expect(rig.metrics.ApplicationsUnserved).toBe(1);
    expect(rig.logs.filter((line) => line.message === 'no Application is served')).toHaveLength(1);
  });

  it('is red in a dry run too, until the setting that it names is given', async () => {
    const rig = await startOperator({ cart: ENTERPRISE }, { settings: { dryRun: true }, onDisk: true });
    const { status, stdout } = await rig.pathgate('status', ...rig.state);
    expect([status, stdout.includes('keep hand edits\n')]).toEqual([1, false]);
    rig.context.settings.githubServerUrl = /to (https:\S+);/.exec(stdout)[1];
    await rig.sweep();
    expect([(await rig.pathgate('status', ...rig.state)).status, rig.metrics.ApplicationsUnserved]).toEqual([0, 0]);
  });

  it('counts an Application once when the list starts over', async () => {
    const rig = await startFleet({ redis: CHART });
    const redis = await rig.application('redis');
    rig.cluster.listApplications = async function* () {
      yield* [[redis], [redis]];
    };
    await rig.sweep();
    for (const view of [BOTH, TABLE]) expect((await statusWith(view, rig)).census.seen).toBe(1);
  });
});

it.each([
  ['ssh://git@GHE.example:2222/a/b', 'ghe.example'],
  ['https://kim:p/w@ghe.example/a/b', 'ghe.example'],
  ['kim:hunter2@ghe.example/a/b', 'ghe.example'],
  ['file:///srv/repo', undefined],
])('the host of %s is %s', (url, host) => expect(hostOf(url)).toBe(host));
