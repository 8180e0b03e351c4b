// Argo CD's real source hydrator, with its commit server. GitHub sends no webhook for a hydrated commit here, so the
// sweep finds those. In mode off, with Argo CD's own webhook, an Application shows what Argo CD does alone.

import { beforeAll } from 'vitest';
import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import type { TestApp } from '../../rig/applications.js';
import { type ApplicationOptions, applicationManifest } from '../../rig/manifests.js';
import { explainFailures, guardRig, install } from '../guard/scene.js';
import { useGate, useWorld } from '../set-up.js';

interface Wanted extends ApplicationOptions {
  branch?: string;
  hydrateTo?: string;
}

export const hydrates = (app: TestApp, commit: string) =>
  app.waitFor(({ status }) => status?.sourceHydrator?.lastSuccessfulOperation?.drySHA === commit);

export function useHydratingWorld() {
  const world = useWorld({ hydrator: true, auth: true, hasRights: false });
  beforeAll(() => install(world));
  const gate = useGate(world);
  explainFailures(world, gate);
  const rig = guardRig(world, gate);

  const requestsTo = ({ key }: TestApp) =>
    world.kubernetes.writes(key).filter(({ body }) => body?.metadata?.annotations?.[ANNOTATIONS.hydrate]);

  /** Applications that hydrate `apps/<name>` of main to `out/<name>` of their branch, once they run. */
  async function scene(...wanted: Wanted[]) {
    const fleet = await world.createFleet();
    const isAlone = wanted[0].mode === 'off';
    async function create(app: TestApp, { branch = 'live', hydrateTo, ...options }: Wanted = {}): Promise<void> {
      const sourceHydrator = {
        drySource: { repoURL: fleet.url, path: app.path, targetRevision: 'main' },
        syncSource: { targetBranch: branch, path: `out/${app.name}` },
        hydrateTo: hydrateTo && { targetBranch: hydrateTo },
      };
      const spec = { source: undefined, sourceHydrator };
      await world.kubernetes.create(applicationManifest(app.name, fleet.url, { paths: null, ...options, spec }));
      await hydrates(app, fleet.head());
    }
    const apps: TestApp[] = [];
    // Argo CD hydrates a commit only once, so each comes with one of its own.
    for (const one of wanted) {
      apps.push(await fleet.prepareApp());
      await create(apps.at(-1), one);
      if (one.hydrateTo) fleet.reset('live', fleet.head(one.hydrateTo));
    }
    for (const app of apps) await app.poll();
    await Promise.all(apps.map((app) => app.synced()));
    const settled = () => Promise.all(apps.map((app) => rig.settle(app, fleet)));
    if (!isAlone) await settled();

    return {
      ...{ fleet, apps, app: apps[0], create, settled },
      async push(files: Record<string, string | null>): Promise<string> {
        await (isAlone ? world.argo : gate).deliver(fleet.push(files));
        return fleet.head();
      },
      /** Lets `answer` take the hydrator's pushes in hand, until the function that this gives is called. */
      onPush: (answer) =>
        world.github.intercept(({ path }) => (path === `/${fleet.name}.git/git-receive-pack` ? answer() : undefined)),
    };
  }

  return { ...rig, scene, requestsTo };
}
