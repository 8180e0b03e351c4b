import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { filesOf } from '../../rig/applications.js';
import { waitUntil } from '../../rig/wait.js';
import { UNRELATED } from '../set-up.js';
import { stagedScene } from './rollouts.js';
import { createApps, type GuardRig, refusalOn } from './scene.js';

/** Each of these stops something that all Applications share, so they run one at a time. */
export function outages(rig: GuardRig) {
  const { world, gate, scene, succeeds, ask } = rig;

  test('keeps drift when the controller first sees the edit and the commit together', async () => {
    const { apps, push, atRest } = await scene({}, { paths: '.' });
    await world.argo.stopComponent('application-controller');
    for (const { name } of apps) await world.kubernetes.patch('Deployment', `${name}/web`, { spec: { replicas: 5 } });
    await push(UNRELATED);
    await world.argo.startComponent('application-controller');
    for (const app of apps) await app.poll();
    expect(await Promise.all(apps.map(atRest))).toEqual([5, 5]);
  });

  test('moves nothing when the table is restored from an old copy, or deleted', async () => {
    const { apps, push, deploy, atRest, settled } = await scene({}, {}, {});
    const [drifted, rolledBack, edited] = apps;
    const copy = mkdtempSync(join(tmpdir(), 'pathgate-copy-'));
    onTestFinished(() => rmSync(copy, { recursive: true }));
    await gate.serve.kill();
    cpSync(gate.serve.state, copy, { recursive: true, filter: (path) => !path.endsWith('.sock') });
    await gate.restart();

    await push(filesOf(apps, 2));
    for (const app of apps) await app.waitForReplicas(2);
    await settled();
    await Promise.all([rolledBack, edited].map(({ name }) => succeeds('rollback', name, '--yes')));
    await succeeds('unhold', rolledBack.name);
    await edited.patch({ spec: { source: { directory: { recurse: true } } } });
    await Promise.all([drifted.scale(5), rolledBack.scale(6)]);
    await push(UNRELATED);

    for (const changes of [{ backup: copy }, { wipeState: true }]) {
      await gate.restart(changes);
      await settled([drifted, rolledBack]);
      expect(await Promise.all(apps.map(atRest))).toEqual([5, 6, 1]);
    }
    await succeeds('unhold', edited.name);
    await edited.waitFor(({ status }) => status.history.at(-1).source.directory);
    await deploy(3);
  });

  test('delivers each change once, and keeps drift, through a crash and outages of the cluster and of GitHub', async () => {
    const { apps, fleet, push, settled } = await scene(...Array(9).fill({}));
    const [drifted, ...changed] = apps;
    const permits = () => gate.serve.logs().filter(({ write }) => write === 'permit').length;
    const isToGitHub = ({ path }) => path.includes(`/repos/${fleet.name}/`);
    await drifted.scale(9);

    const before = permits();
    await push(filesOf(changed, 2));
    await waitUntil('the first permit', () => permits() > before);
    await gate.serve.kill();
    await gate.restart();
    for (const app of changed) await app.waitForReplicas(2);

    const outages = [
      () => world.kubernetes.away().then(() => world.kubernetes.back),
      async () => world.github.intercept((call) => (isToGitHub(call) ? { status: 502 } : undefined)),
    ];
    for (const [at, begin] of outages.entries()) {
      await settled();
      const [end, seen] = [await begin(), gate.serve.logs().length];
      await push(filesOf(changed, 3 + at));
      await waitUntil('pathgate to meet the outage', () =>
        gate.serve
          .logs()
          .slice(seen)
          .some(({ cause }) => cause),
      );
      await end();
      for (const app of changed) await app.waitForReplicas(3 + at);
    }
    await settled();
    await drifted.poll();
    expect(await Promise.all(apps.map((app) => app.syncs()))).toEqual([1, ...changed.map(() => 4)]);
    expect(await drifted.replicas()).toBe(9);
  });

  test('stops every deployment while it is paused, and catches up on resume', async () => {
    const { apps, push, atRest } = await scene({}, { syncPolicy: { automated: { selfHeal: true } } });
    expect(await ask('pause', '--reason', 'game day')).toMatchObject({ status: 0 });
    onTestFinished(() => ask('resume').then(() => {}));
    await gate.restart({ wipeState: true });
    await push(filesOf(apps, 2));
    for (const app of apps) await app.poll();
    expect(await Promise.all(apps.map((app) => app.replicas()))).toEqual([1, 1]);
    expect(refusalOn(await apps[0].get())).toMatch(/paused.*game day/);
    await ask('resume');
    for (const app of apps) await app.waitForReplicas(2);
    expect(await atRest()).toBe(2);
  });

  test('is no outage of deployments when it is down, and still keeps drift, holds and stages', async () => {
    const [{ apps, fleet, afterPoll }, staged] = await Promise.all([
      scene({}, {}, { paths: '.' }, {}, { paths: '.' }, {}, { paths: '.' }),
      stagedScene(rig, 'outage'),
    ]);
    const [early, late, annotated, drifted, driftedAnnotated, held, earlyAnnotated] = apps;
    // The same server under another name is a host that pathgate does not serve.
    const other = await world.createFleet();
    const url = other.url.replace('127.0.0.1', 'localhost');
    const [elsewhere] = await createApps(world, { ...other, url }, [{}]);
    await succeeds('hold', held.name, '--reason', 'test');
    await Promise.all([drifted.scale(5), driftedAnnotated.scale(5)]);
    await gate.sweep();
    await gate.serve.kill();
    const aliveUntil = Date.parse((await world.kubernetes.get('Guard', 'default')).spec.aliveUntil);

    fleet.commit(filesOf([early, earlyAnnotated], 2));
    other.commit(filesOf([elsewhere], 2));
    expect(await Promise.all([early, earlyAnnotated, elsewhere].map(afterPoll))).toEqual([1, 1, 2]);
    expect(Date.now()).toBeLessThan(aliveUntil);
    await waitUntil('ten sweeps to be missed', () => Date.now() > aliveUntil + 1000);

    fleet.commit(filesOf([late, annotated, held], 2));
    staged.fleet.commit(filesOf(staged.apps, 2));
    const all = [...apps, ...staged.apps];
    // Argo CD 3 tries each change to an Application with a paths annotation only once.
    const triedOnce = world.argo.version.startsWith('2.') ? 2 : 1;
    expect(await Promise.all(all.map(afterPoll))).toEqual([2, 2, 2, 5, 5, 1, triedOnce, 1, 1]);
    expect(await Promise.all(all.map(afterPoll))).toEqual([2, 2, 2, 5, 5, 1, triedOnce, 1, 1]);

    await gate.restart();
    for (const app of [staged.canary, earlyAnnotated]) await app.waitForReplicas(2);
    expect(await Promise.all(apps.map(afterPoll))).toEqual([2, 2, 2, 5, 5, 1, 2]);
    expect(await Promise.all([early, late, annotated].map((app) => app.syncs()))).toEqual([2, 2, 2]);
  });
}
