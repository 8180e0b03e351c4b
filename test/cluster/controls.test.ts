import { expect, test } from 'vitest';
import { runPathgate } from '../rig/cli.js';
import { NO_SWEEPS } from './serve-driver.js';
import { UNRELATED } from './set-up.js';
import { deployments, useSyncWorld } from './sync-support.js';

// No sweep runs unasked, so what happens here is the work of a delivery, a restart or a command.
const rig = useSyncWorld({ validated: [], serve: { sweepInterval: NO_SWEEPS } });

async function pathgate(...args) {
  const { status, stderr } = await runPathgate([...args, '--state', rig.gate.serve.state]);
  expect(status, stderr).toBe(0);
}

test('the decision log has the delivery, the commit, the files, what was written and how it ended', async () => {
  const { app, fleet, first, push, settle, writes } = await rig.deployed();
  await push(UNRELATED);
  await settle();
  const delivery = await rig.gate.deliver(fleet.push({ ...app.files({ replicas: 2 }), 'README.md': 'Unwatched.\n' }));
  const commit = fleet.head();
  await settle();

  const decisions = await rig.gate.decisions(app);
  expect(decisions).toMatchObject([
    {
      v: 1,
      app: app.key,
      mode: 'sync',
      number: 2,
      cause: 'changed',
      delivery,
      repo: fleet.name,
      commit,
      revisions: [commit],
      files: [`${app.path}/deployment.yaml`],
      fileCount: 1,
      end: { outcome: 'synced', message: expect.stringContaining('successfully synced') },
    },
    { number: 1, cause: 'enrolled', revisions: [first], end: { outcome: 'synced' } },
  ]);
  const audited = (await writes()).map(({ operation }) => (operation ? 'sync' : 'refresh'));
  expect(decisions[0].writes.map(({ kind }) => kind)).toEqual(audited);
  expect(decisions[0].writes.at(-1).detail).toBe(`started a sync of ${commit.slice(0, 7)}`);
});

test('the emergency stop holds every write, also across a restart, and resuming catches up', async () => {
  const [compared, untouched] = await Promise.all([rig.deployed(), rig.deployed()]);
  const rendering = rig.holdRendering(compared.fleet);
  const underWay = await compared.push(compared.app.files({ replicas: 2 }));
  await rendering.reached();
  await compared.waitingFor(/Argo CD/);
  await compared.forgetWrites();
  await pathgate('pause');
  rendering.release();
  await untouched.push(untouched.app.files({ replicas: 2 }));
  await untouched.waitingFor(/pathgate resume/);

  await rig.gate.restart();
  const newest = await untouched.push(untouched.app.files({ replicas: 3 }));
  await compared.app.idle();
  await rig.gate.sweep();
  for (const { waitingFor, writes } of [compared, untouched]) {
    await waitingFor(/pathgate resume/);
    expect(await writes()).toEqual([]);
  }

  await pathgate('resume');
  await Promise.all([compared.settle(), untouched.settle()]);
  expect(await deployments(compared.app)).toEqual([compared.first, underWay]);
  expect(await deployments(untouched.app)).toEqual([untouched.first, newest]);
});

test('a dry run says what it would do and writes nothing; started without it, pathgate delivers the change', async () => {
  const { app, first, push, settle } = await rig.deployed();
  await rig.gate.restart({ args: ['--dry-run'] });
  const writesBefore = rig.world.kubernetes.writes().length;
  const added = await rig.created();
  const commit = await push(app.files({ replicas: 2 }));
  await rig.gate.sweep();

  const rehearsal = (of) => rig.gate.serve.waitForLog((line) => line.message === 'dry run' && line.app === of.key);
  expect(await rehearsal(app)).toMatchObject({
    commit,
    files: [`${app.path}/deployment.yaml`],
    detail: expect.stringMatching(/^would have /),
  });
  await rehearsal(added.app);
  expect(rig.world.kubernetes.writes().slice(writesBefore)).toEqual([]);

  await rig.gate.restart();
  await Promise.all([settle(), added.settle()]);
  expect(await deployments(app)).toEqual([first, commit]);
  expect(await deployments(added.app)).toEqual([added.first]);
});

test('a Role without the right to patch shows as a problem that names RBAC, until the right is back', async () => {
  const { app, push, settle } = await rig.deployed();
  const roles = '/apis/rbac.authorization.k8s.io/v1/namespaces/argocd/roles';
  const { items } = await rig.world.kubernetes.request('GET', roles);
  const { metadata, rules } = items.find((role) => role.rules.some(({ verbs }) => verbs.includes('patch')));
  async function setRules(wanted) {
    const role = await rig.world.kubernetes.request('GET', `${roles}/${metadata.name}`);
    await rig.world.kubernetes.request('PUT', `${roles}/${metadata.name}`, { ...role, rules: wanted });
  }
  const explained = async () =>
    JSON.parse((await runPathgate(['explain', app.key, '--json', '--state', rig.gate.serve.state])).stdout);

  await setRules(rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'patch') })));
  await push(app.files({ replicas: 2 }));
  await rig.gate.waitForRecord(app, ({ problem }) => problem);
  expect(await explained()).toMatchObject({
    state: 'not served',
    problems: [
      {
        code: 'forbidden',
        message: expect.stringMatching(/may not patch .*403/),
        fix: expect.stringContaining('RBAC'),
      },
    ],
  });

  await setRules(rules);
  await rig.gate.sweep();
  expect((await settle()).end.outcome).toBe('synced');
  expect((await explained()).problems).toEqual([]);
});
