import type { TestApp } from '../rig/applications.js';
import { type ApplicationOptions, applicationManifest } from '../rig/manifests.js';
import type { FileContent } from '../rig/repository.js';
import type { Fleet, World } from '../rig/world.js';
import type { Gate } from './serve-driver.js';

export type Scene = Awaited<ReturnType<typeof enrolledScene>>;

/** Commits what the Application needs beside its Deployment, and may give further options for it. */
type Prepare = (app: TestApp, fleet: Fleet) => ApplicationOptions | undefined;

/** One Application in a repository of its own, once Argo CD has synced it and pathgate has taken it on. */
export async function enrolledScene(world: World, gate: Gate, options: ApplicationOptions, prepare?: Prepare) {
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp(undefined, options.namespace);
  // No garbage collector runs, so a prune in the foreground would never end.
  const syncPolicy = { syncOptions: ['PrunePropagationPolicy=background'], ...options.syncPolicy };
  const manifest = applicationManifest(app.name, fleet.url, { ...options, syncPolicy, ...prepare?.(app, fleet) });
  await world.kubernetes.create(manifest);
  await app.synced();
  await gate.settle(app, fleet);
  return sceneOf(world, gate, fleet, app);
}

export function sceneOf({ kubernetes }: World, gate: Gate, fleet: Fleet, app: TestApp) {
  /** Commits and delivers, and returns the commit without waiting for pathgate. */
  async function push(files: Record<string, FileContent>): Promise<string> {
    const payload = fleet.push(files);
    await gate.deliver(payload);
    return payload.after;
  }

  return {
    app,
    fleet,
    push,
    /** As `push`, and returns the Application's target once it has ended. */
    async pushAndSettle(files: Record<string, FileContent>) {
      await push(files);
      return (await gate.settle(app, fleet)).target;
    },
    /** Each source's `targetRevision`. */
    async pins(): Promise<string[]> {
      const { source, sources = [source] } = (await app.get()).spec;
      return sources.map(({ targetRevision }: { targetRevision: string }) => targetRevision);
    },
    /** The bodies of pathgate's patches that the API server did not turn down. */
    writes: () => kubernetes.writes(app.key).flatMap(({ status, body }) => ((status ?? 0) >= 400 ? [] : [body ?? {}])),
    /** What is live after Argo CD has polled once more and finished whatever that started. */
    async afterPoll() {
      await app.poll();
      await app.idle();
      return { replicas: await app.replicas(), syncs: await app.syncs() };
    },
    configMap: (name: string) => kubernetes.find('ConfigMap', `${app.name}/${name}`),
  };
}
