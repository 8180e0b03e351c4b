// Runs an earlier release on a real Argo CD, leaves Applications in every state that it knew, and follows CHANGELOG.md.

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PATHGATE, runPathgate } from '../rig/cli.js';
import { ensureRelease } from '../rig/release.js';
import { kubectl } from './guard/scene.js';
import { type Gate, startGate } from './serve-driver.js';
import { UNRELATED, useWorld } from './set-up.js';
import { type Scene, STATES, sceneIn } from './upgrade-states.js';

const MODES = ['pin', 'sync'];

describe.each([
  { release: '0d87c60', isPaused: true },
  { release: '0d87c60', isPaused: false },
  { release: '22ff50d', isPaused: true },
])('an upgrade from $release, paused: $isPaused', ({ release, isPaused }) => {
  const world = useWorld({ applicationSet: true, hasRights: false });
  const cases = MODES.flatMap((mode) =>
    STATES.filter((state) => (state.since ?? release) === release && (state.only ?? mode) === mode).map((state) => ({
      ...{ ...state, mode },
      scene: undefined as Scene,
      before: { replicas: [], syncs: [], decisions: [] },
    })),
  );
  const each = (step: (one: (typeof cases)[number]) => unknown) => Promise.all(cases.map(step));
  let gate: Gate;
  let entry: string[];
  afterAll(() => gate?.stop());

  async function pathgate(...args: string[]): Promise<string> {
    const state = ['status', 'explain', 'pause', 'resume', 'rollout'].includes(args[0]) && entry !== PATHGATE;
    const { status, stdout, stderr } = await runPathgate([...args, ...(state ? ['--state', gate.serve.state] : [])], {
      entry,
      env: { KUBECONFIG: world.kubernetes.adminKubeconfig, GITHUB_SERVER_URL: world.github.url },
    });
    if (!args.includes('status')) expect(status, `${args.join(' ')}: ${stdout}${stderr}`).toBe(0);
    return stdout;
  }

  /** Once Argo CD and pathgate have each had their chance to answer the other. */
  async function atRest({ apps }: Scene) {
    for (const isLast of [false, true]) {
      await Promise.all(apps.map((app) => app.poll().then(app.idle)));
      if (!isLast) await gate.sweep();
    }
    return {
      replicas: await Promise.all(apps.map((app) => app.replicas())),
      syncs: await Promise.all(apps.map((app) => app.syncs())),
    };
  }

  const ended = async ({ apps }: Scene) => (await gate.decisions(apps[0])).filter(({ end }) => end);

  beforeAll(async () => {
    entry = await ensureRelease(release);
    await kubectl(world, ['apply', '-f', '-'], await pathgate('rbac', '--user', 'pathgate'));
    gate = await startGate(world, { entry });
    await each(async (one) => {
      one.scene = await sceneIn(one, { world, gate, pathgate });
      await one.arrange(one.scene);
    });
    await each(async (one) => {
      one.before = { ...(await atRest(one.scene)), decisions: await ended(one.scene) };
      expect(one.before.replicas, `${one.name} in ${one.mode}`).toEqual(one.replicas);
    });
    if (isPaused) await pathgate('pause', '--reason', 'the freeze');
    else await gate.serve.kill();
    await each(({ scene, whileStopped }) => whileStopped?.(scene));
  }, 900_000);

  test('1. install lists those whose owners must turn auto-sync on', async () => {
    entry = PATHGATE;
    const said = await pathgate('install', '--user', 'pathgate');
    for (const { mode, scene } of cases)
      for (const { key } of scene.apps) expect(new RegExp(`${key}\\b`).test(said), key).toBe(mode === 'sync');
    await pathgate('install', '--on-call', '--group', 'on-call');
  });

  test('2 and 3. the new version says which those are, and a pause stays', async () => {
    await gate.restart({ entry: PATHGATE });
    await gate.sweep();
    const status = await pathgate('status', '--state', gate.serve.state);
    expect(status.includes('the freeze')).toBe(isPaused);
    const problems = gate.serve.logs().filter(({ code }) => code === 'auto-sync-off');
    const inSync = cases.flatMap(({ mode, scene }) => (mode === 'sync' ? scene.apps : []));
    expect(new Set(problems.map(({ app }) => app))).toEqual(new Set(inSync.map(({ key }) => key)));
  });

  test('4. auto-sync is turned on again, and during a pause nothing moves', async () => {
    await each(({ mode, scene }) => mode === 'sync' && scene.turnAutoSyncOn());
    if (!isPaused) return;
    await each(async ({ name, mode, scene, before: { replicas, syncs } }) =>
      expect(await atRest(scene), `${name} in ${mode}`).toEqual({ replicas, syncs }),
    );
    await pathgate('resume');
  });

  test.concurrent.for(cases)('$name in $mode', async ({ scene, before, arrives, goOn }) => {
    const { app, apps, push } = scene;
    for (const one of apps) {
      await one.waitFor(({ spec }) => (spec.sources ?? [spec.source]).every((at) => at.targetRevision === 'main'));
      expect((await one.get()).metadata.annotations).not.toHaveProperty(['pathgate/pinned']);
    }
    if (arrives) await app.waitForReplicas(arrives);
    const kept = arrives ? { replicas: [arrives], syncs: [before.syncs[0] + 1] } : before;
    await push(UNRELATED);
    expect(await atRest(scene)).toEqual({ replicas: kept.replicas, syncs: kept.syncs });
    expect(await ended(scene)).toEqual(expect.arrayContaining(before.decisions));

    await (goOn ? goOn(scene) : push(app.files({ replicas: 4 })));
    for (const one of apps) await one.waitForReplicas(4);
    expect(await atRest(scene)).toEqual({ replicas: apps.map(() => 4), syncs: kept.syncs.map((syncs) => syncs + 1) });
  });

  test('no problem is left', async () => {
    await gate.sweep();
    expect(await pathgate('status', '--state', gate.serve.state)).not.toMatch(/auto-sync-off|still-pinned|waiting/);
    expect(gate.serve.logs().filter(({ message }) => message === 'could not handle a message')).toEqual([]);
  });
});
