import { describe, test } from 'vitest';
import { shortSha } from '../../lib/git/objects.js';
import { runPathgate } from '../rig/cli.js';
import { NO_SWEEPS } from './serve-driver.js';
import { useGate, useWorld } from './set-up.js';

const world = useWorld({ validated: [] });
// Without a schedule, so that only `resume` itself can be what catches up.
const gate = useGate(world, { sweepInterval: NO_SWEEPS });

const pathgate = (...args: string[]) =>
  runPathgate([...args, '--state', gate.serve.state], { env: { KUBECONFIG: world.kubernetes.kubeconfig } });
const json = async (...args: string[]) => JSON.parse((await pathgate(...args, '--json')).stdout);

/** An Application that pathgate has taken from one replica at `first` to two at `second`. */
async function deployedTwice(mode: string) {
  const fleet = await world.createFleet();
  const app = await fleet.createApp({ mode });
  await gate.sweep();
  await gate.settle(app, fleet);
  await app.synced();
  const first = fleet.head();
  const delivery = await gate.deliver(fleet.push(app.files({ replicas: 2 })));
  await gate.settle(app, fleet);
  await app.synced(fleet.head());
  return { fleet, app, first, second: fleet.head(), delivery };
}

describe.concurrent('explain', () => {
  test.for(['pin', 'sync'])("shows kept drift, and then a person's rollback, in mode %s", async (mode, { expect }) => {
    const { fleet, app, first, second, delivery } = await deployedTwice(mode);
    await app.scale(5);
    await gate.deliver(fleet.push({ 'notes.txt': 'Nothing watches this.\n' }));
    await gate.settle(app, fleet);
    const explained = await json('explain', app.name);
    expect(explained).toMatchObject({
      mode,
      state: 'drifted',
      drift: ['Deployment/web'],
      sources: [{ ref: 'main', head: fleet.head(), relevant: second, deployed: second }],
      notices: [],
    });
    expect(explained.decisions[0]).toMatchObject({
      delivery,
      files: [`${app.path}/deployment.yaml`],
      end: { outcome: 'synced' },
    });

    await (mode === 'pin' ? app.patch({ spec: { source: { targetRevision: first } } }) : app.rollback());
    await app.waitFor(({ status }) => status.history.at(-1).revision === first);
    const { applications } = await json('status');
    expect(applications.find((standing) => standing.app === app.key)).toMatchObject({
      state: 'rolled back',
      reason: expect.stringContaining(shortSha(first)),
      sources: [{ relevant: second, deployed: first }],
    });
  });

  test('says why an Application is not served', async ({ expect }) => {
    const app = await (await world.createFleet()).createApp({ mode: 'off' });
    const { status, stdout } = await pathgate('explain', app.name);
    expect([status, ...stdout.split('\n').slice(0, 2)]).toEqual([
      1,
      `${app.key}: not served`,
      'No push moves it: pathgate/mode is off.',
    ]);
  });
});

test('pause holds a push back, resume catches up, and a namesake with another UID is not believed', async ({
  expect,
}) => {
  const { fleet, app } = await deployedTwice('sync');
  await pathgate('pause', '--reason', 'incident');
  const writes = world.kubernetes.writes(app.key).length;
  await gate.deliver(fleet.push(app.files({ replicas: 3 })));
  await gate.waitForRecord(app, ({ target }) => target.waitingFor?.includes('resume'));
  expect((await pathgate('explain', app.key)).stdout).toMatch(
    /It is waiting for "pathgate resume"\.\n\nPAUSED.*\(incident\)/,
  );
  expect(world.kubernetes.writes(app.key)).toHaveLength(writes);

  await pathgate('resume');
  await app.waitForReplicas(3);

  await gate.serve.kill();
  await app.delete();
  await fleet.createApp({ name: app.name, mode: 'sync' });
  const explained = await json('explain', app.name);
  expect(explained.notices).toMatchObject([{ code: 'other-cluster', message: expect.stringContaining('another UID') }]);
  expect(explained.live).toBeUndefined();
});
