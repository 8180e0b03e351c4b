import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import { holdFetches } from '../../rig/slow-git.js';
import { UNRELATED } from '../set-up.js';
import type { GuardRig } from './scene.js';

/** The Applications that pathgate only has Argo CD compare, or leaves alone. */
export function refresh({ world, gate, scene, run, ask, waitForCache }: GuardRig) {
  /** A refresh may have to be asked for again, so this gives kinds of writes and not writes. */
  const writesTo = ({ key }) => [
    ...new Set(
      world.kubernetes.writes(key).map(({ body }) => JSON.stringify({ ...body, metadata: body.metadata.annotations })),
    ),
  ];

  test.concurrent.for([
    { paths: '.', type: 'hard' },
    { paths: null, type: 'normal' },
  ])('asks for a $type refresh with paths $paths, and only for a relevant push', async ({ paths, type }) => {
    const { app, push, deploy } = await scene({ mode: 'refresh', paths });
    await push(UNRELATED);
    await gate.sweep();
    expect(writesTo(app)).toEqual([]);
    await deploy(2);
    expect(await app.syncs()).toBe(2);
    expect(writesTo(app)).toEqual([JSON.stringify({ metadata: { [ANNOTATIONS.refresh]: type } })]);
  });

  test.concurrent('asks again when a commit lands while Argo CD slowly compares the one before', async () => {
    const { app, fleet, push, settled } = await scene({ mode: 'refresh', paths: '.' });
    // A sync would compare once more, and so hide a request that was lost.
    await app.patch({ spec: { syncPolicy: { automated: null } } });
    await gate.sweep();
    const slow = holdFetches(world.github, fleet.name);
    await push(app.files({ replicas: 2 }));
    await slow.reached();
    await push(app.files({ replicas: 3 }));
    await gate.sweep().finally(slow.release);
    await settled();
    expect((await app.get()).status.sync).toMatchObject({ revision: fleet.head(), status: 'OutOfSync' });
  });

  test.concurrent("says that Argo CD's hydrator is off, and asks it only once", async ({ expect, skip }) => {
    skip(world.argo.version.startsWith('2.'), 'The hydrator came with Argo CD 2.14.');
    const { app, fleet, push } = await scene({
      prepare({ path }, fleet) {
        fleet.commit({ 'dry/values.yaml': 'replicas: 1\n' });
        fleet.branch('hydrated');
        const drySource = { repoURL: fleet.url, path: 'dry', targetRevision: 'main' };
        return { source: undefined, sourceHydrator: { drySource, syncSource: { targetBranch: 'hydrated', path } } };
      },
    });
    await push({ 'dry/values.yaml': 'replicas: 2\n' });
    await waitForCache(app, fleet, ({ decision }) => decision?.writes[0]);
    await app.idle();
    await gate.sweep();
    expect((await ask('explain', app.name)).stdout).toContain('check that its hydrator is on');
    expect(world.kubernetes.writes(app.key)).toHaveLength(1);
  });

  test.concurrent('writes nothing in mode off, and says that a hold would stop neither', async () => {
    const { apps, push } = await scene({ mode: 'off' }, { mode: 'refresh' });
    const [off, refreshed] = apps;
    await push({ ...off.files({ replicas: 2 }), ...refreshed.files({ replicas: 2 }) });
    await refreshed.waitForReplicas(2);
    await gate.sweep();
    expect(writesTo(off)).toEqual([]);
    expect((await ask('explain', off.name)).stdout).toContain('No push moves it: pathgate/mode is off.');
    const { status, stdout } = await run('hold', off.name, refreshed.name, '--reason', 'test', '--json');
    expect([status, JSON.parse(stdout).applications]).toMatchObject([
      1,
      [{ outcome: 'refused' }, { outcome: 'refused' }],
    ]);
  });
}
