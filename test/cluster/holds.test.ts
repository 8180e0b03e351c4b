import { describe, expect, test } from 'vitest';
import { rbacObjects } from '../../lib/gate/guard/manifests.js';
import { applicationHandle } from '../rig/applications.js';
import { runPathgate } from '../rig/cli.js';
import { applicationManifest } from '../rig/manifests.js';
import { ensureRelease, hasRelease, RELEASE } from '../rig/release.js';
import { incidentScene, KINDS, reasonsOf, runAsAdmin } from './incident-scene.js';
import { operatorCommands } from './operator-commands.js';
import { stageScene, TWO_STAGES } from './rollout-scene.js';
import { UNRELATED } from './set-up.js';
import { secondWave, useSyncWorld, waitsForHealth } from './sync-support.js';

const rig = useSyncWorld({ server: true, validated: [] });
const { world, gate } = rig;
const { kubectl } = operatorCommands(world, gate);
const pathgate = (...args: string[]) => runAsAdmin(world, args);
const REASON = ['--reason', 'incident 42'];

describe.concurrent.each(KINDS)('a hold on $kind', ({ mode }) => {
  test('stops pushes and keeps drift, and unhold delivers the newest', async ({ expect }) => {
    const { app, run, ask, json, push, blockedBy, atRest, events } = await incidentScene(rig, mode);
    await app.scale(5);
    expect(await run('hold', app.name, ...REASON)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^Held argocd\/app-/),
    });
    const commits = [];
    for (const replicas of [2, 3]) {
      commits.push(await push(app.files({ replicas })));
      expect(await blockedBy('hold')).toMatch(/^the end of the hold by .* \(incident 42\)$/);
    }
    expect(await atRest()).toBe(5);
    const { holds } = await json('status');
    expect(holds).toContainEqual(expect.objectContaining({ app: app.key, reason: 'incident 42', waiting: commits }));
    const [, , first] = (await ask('status')).stdout.split('\n\n');
    expect(first).toMatch(new RegExp(`${app.key} .* at unhold +${commits.map((sha) => sha.slice(0, 7)).join(', ')} `));

    expect((await run('unhold', app.name)).stdout).toMatch(
      /Ended the hold.*\n.*overwrites (any )?drift on Deployment\/web/,
    );
    await app.waitForReplicas(3);
    const ofHold = async () => (await events()).filter(({ message }) => /incident 42/.test(message));
    await expect
      .poll(events)
      .toContainEqual(expect.objectContaining({ message: `Deployed the change in ${commits[1].slice(0, 7)}` }));
    await gate.sweep();
    expect(reasonsOf(await ofHold())).toEqual(['Held', 'HoldEnded']);
    expect((await run('unhold', app.name)).stdout).toMatch(/^There was no hold/);
  });

  test('is replaced by the next, and runs out', async ({ expect }) => {
    const { app, run, push, blockedBy } = await incidentScene(rig, mode);
    await run('hold', app.name, ...REASON);
    await push(app.files({ replicas: 2 }));
    await blockedBy('hold');
    const { until } = JSON.parse((await run('hold', app.name, '--reason', 'a moment', '--for', '5s', '--json')).stdout);
    await app.waitForReplicas(2);
    await gate.waitForRecord(app, ({ target }) => target.end);
    const [{ writes }] = await gate.decisions(app);
    expect(writes[0].at).toBeGreaterThanOrEqual(until);
  });
});

describe.concurrent('a hold', () => {
  test('can be made with kubectl, holds when it cannot be read, and says so', async ({ expect }) => {
    const { app, push, blockedBy, atRest, json } = await incidentScene(rig, 'pin');
    const name = `freeze-${app.name}`;
    await kubectl(
      `-n argocd create configmap ${name} --from-literal=applications=${app.name} --from-literal=until=noon`,
    );
    await kubectl(`-n argocd label configmap ${name} pathgate/hold=true`);
    await push(app.files({ replicas: 2 }));
    await blockedBy('hold');
    expect(await atRest()).toBe(1);
    expect((await json('explain', app.name)).problems).toMatchObject([
      { code: 'hold-unreadable', message: expect.stringMatching(/"noon"/) },
    ]);
    await kubectl(`-n argocd delete configmap ${name}`);
    await app.waitForReplicas(2);
  });

  test("and a rollback outlast the sync of the Application's parent", async ({ expect }) => {
    const fleet = await world.createFleet();
    const child = await fleet.prepareApp();
    const parent = applicationHandle(world.kubernetes, `parent-of-${child.name}`);
    const manifest = (labels) => ({
      [`${parent.path}/child.json`]: JSON.stringify(
        applicationManifest(child.name, fleet.url, { mode: 'sync', labels }),
      ),
    });
    fleet.commit(manifest({}));
    const destination = { server: 'https://kubernetes.default.svc', namespace: 'argocd' };
    await world.kubernetes.create(applicationManifest(parent.name, fleet.url, { spec: { destination } }));
    await child.synced();
    await gate.deliver(fleet.push(child.files({ replicas: 2 })));
    await child.waitForReplicas(2);
    await gate.settle(child, fleet);
    expect(await pathgate('rollback', child.name, '--yes')).toMatchObject({ status: 0 });

    await gate.deliver(fleet.push({ ...manifest({ edited: 'yes' }), ...child.files({ replicas: 3 }) }));
    await child.waitFor(({ metadata }) => metadata.labels?.edited);
    await gate.waitForRecord(child, ({ target }) => target.blocker === 'hold');
    await gate.sweep();
    expect(await child.replicas()).toBe(1);
    await pathgate('unhold', child.name);
    await child.waitForReplicas(3);
  });

  test('lets the writes go on that protect drift', async ({ expect }) => {
    const { app, fleet, run, pins, atRest } = await incidentScene(rig, 'pin');
    await run('hold', app.name, ...REASON);
    const [orphaned] = await pins();
    fleet.git(['update-ref', 'refs/heads/main', `${orphaned}^`]);
    const head = fleet.commit({ ...app.files(), ...UNRELATED });
    await gate.deliver(fleet.payload({ before: orphaned, after: head, forced: true }));
    await expect.poll(pins).toEqual([head]);
    await app.scale(5);
    expect(await atRest()).toBe(5);
  });

  test('says that a sync is running, and is refused in mode refresh', async ({ expect }) => {
    const fleet = await world.createFleet();
    const [running, refreshed] = [
      await rig.generate(fleet, { files: secondWave }),
      await fleet.createApp({ mode: 'refresh' }),
    ];
    await running.waitFor(waitsForHealth);
    const { status, stdout } = await pathgate('hold', running.name, refreshed.name, ...REASON, '--json');
    expect([status, JSON.parse(stdout).applications]).toMatchObject([
      1,
      [
        { app: running.key, outcome: 'held', warnings: [expect.stringMatching(/^A sync of \w{7} is already running/)] },
        { app: refreshed.key, outcome: 'refused', problems: [{ message: expect.stringContaining('in mode refresh') }] },
      ],
    ]);
  });

  test('on a canary keeps production shut, although the canary is Healthy', async ({ expect }) => {
    const scene = await stageScene(world, gate, 'pin', TWO_STAGES, ['staging', 'production']);
    const [canary, production] = scene.apps;
    await scene.push(2);
    await canary.waitForReplicas(2);
    await pathgate('hold', '--selector', `rollout=${scene.name},environment=staging`, ...REASON);
    await canary.markHealthy();
    await gate.waitForRecord(canary, ({ target }) => target.staging.passedAt);
    expect(await scene.atRest()).toEqual({ replicas: [2, 1], admitted: [true, false] });
    expect((await scene.pathgate('rollout', 'status', scene.name)).stdout).toContain(`while ${canary.key} is held`);

    await pathgate('unhold', canary.name);
    await production.waitForReplicas(2);
    await production.markDegraded();
    await scene.halted();
    const events = async () =>
      (await world.kubernetes.list('Event')).filter(({ reason }) => reason === 'RolloutHalted');
    await expect.poll(events).toMatchObject([{ involvedObject: { name: production.name }, type: 'Warning' }]);
  });
});

test("holds and rollbacks outlast the state folder and the owner's next sync", async () => {
  const scenes = await Promise.all(KINDS.map(({ mode }) => incidentScene(rig, mode)));
  const [, { app: generated, run }] = scenes;
  const names = scenes.map(({ app }) => app.name);
  const rolledBack = await Promise.all(KINDS.map(({ mode }) => incidentScene(rig, mode)));
  for (const { app, deploy } of rolledBack) {
    await deploy(2);
    await run('rollback', app.name, '--yes');
  }
  await run('hold', ...names, ...REASON);
  for (const { app, push } of scenes) await push(app.files({ replicas: 2 }));
  await gate.restart({ wipeState: true });
  const template = { metadata: { labels: { edited: 'yes' } } };
  await world.kubernetes.patch('ApplicationSet', generated.name, { spec: { template } });
  await generated.waitFor(({ metadata }) => metadata.labels?.edited);
  for (const { blockedBy, atRest, events } of scenes) {
    await blockedBy('hold');
    expect(await atRest()).toBe(1);
    expect(reasonsOf(await events()).filter((reason) => reason === 'Held')).toHaveLength(1);
  }
  await run('unhold', names[0]);
  await scenes[0].app.waitForReplicas(2);
  expect(await scenes[1].atRest()).toBe(1);
  await run('unhold', names[1]);
  await generated.waitForReplicas(2);

  await run('unhold', ...rolledBack.map(({ app }) => app.name));
  expect(await Promise.all(rolledBack.map(({ atRest }) => atRest()))).toEqual([1, 1]);
});

describe.runIf(hasRelease() || process.env.PATHGATE_REQUIRE_CLUSTER === '1')(`with the RBAC of ${RELEASE}`, () => {
  test('pathgate deploys, obeys holds, and says once that it lacks Events', async () => {
    const printed = async (entry, ...args) =>
      JSON.parse((await runPathgate(['rbac', '--user', 'pathgate', '--json', ...args], { entry })).stdout).items;
    const rolesOf = (objects) => objects.find(({ kind }) => kind === 'Role');
    const grant = ({ rules }) => world.kubernetes.patch('Role', 'pathgate-default', { rules });
    await grant(rolesOf(await printed([await ensureRelease()])));
    const { app, run, json, deploy, push, blockedBy, events } = await incidentScene(rig, 'pin');
    await deploy(2);
    await gate.restart();
    await deploy(3);

    const env = { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url };
    const hold = () => runPathgate(['hold', app.name, ...REASON], { env });
    expect(await hold()).toMatchObject({ status: 1, stderr: expect.stringContaining('"pathgate rbac --on-call"') });
    const onCall = (await printed(undefined, '--on-call')).map(({ rules, ...object }) => ({
      ...object,
      rules: rules?.filter(({ resources }) => !resources.includes('events')),
    }));
    for (const object of onCall) await world.kubernetes.create(object);
    await expect.poll(async () => (await hold()).status).toBe(0);
    await push(app.files({ replicas: 4 }));
    await blockedBy('hold');
    await gate.sweep();
    expect([await app.replicas(), await events()]).toEqual([3, []]);
    const warnings = () => gate.serve.logs().filter(({ message }) => /Kubernetes Event/.test(message));
    expect(warnings()).toMatchObject([{ level: 'warn', cause: expect.stringContaining('"pathgate rbac"') }]);
    const notices = async () => (await json('status')).notices.map(({ code }) => code);
    expect(await notices()).toContain('events-refused');

    await grant(
      rolesOf(
        rbacObjects({ namespaces: ['argocd'], argocdNamespace: 'argocd', subject: { kind: 'User', name: 'pathgate' } }),
      ),
    );
    await run('unhold', app.name);
    await expect.poll(async () => reasonsOf(await events())).toContain('Deployed');
    await expect.poll(notices).not.toContain('events-refused');
  });
});
