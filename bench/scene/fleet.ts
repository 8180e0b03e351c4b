import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { runPathgate } from '../../test/rig/cli.js';
import { type Kubernetes, startKubernetes } from '../../test/rig/kubernetes.js';
import { undoOnFailure } from '../../test/rig/processes.js';
import type { Remote } from '../support/own-process.js';
import { range } from '../support/statistics.js';
import { patiently } from '../support/wait.js';
import { APPLICATIONS, manifestOf, statusOf } from './application.js';
import { editOfApp, editOfBase, type Files, nameOf, SHARERS } from './layout.js';
import { type Origin, startOrigin } from './origin/origin.js';
import type { Payload } from './origin/pusher.js';
import type { Change, Surroundings } from './side.js';
import { type RefreshWatch, watchRefreshes } from './watch.js';

const WRITES_AT_ONCE = 16;
const GOLDEN_RATIO = 0.618_033_988_75;

/** A real API server and a repository that hold the same Applications. No application controller runs. */
export interface Fleet extends Surroundings {
  kubernetes: Kubernetes;
  origin: Remote<Origin>;
  size: number;
  watch: RefreshWatch;
  grow(size: number): Promise<void>;
  changeNone(): Promise<Change>;
  changeOne(): Promise<Change>;
  changeShared(): Promise<Change>;
  /** Plays the controller: takes the refresh annotation off, and reports the commit as synced. */
  answer(change: Change): Promise<void>;
  /** Answers whatever a failed measurement has left open. */
  tidy(): Promise<void>;
  stop(): Promise<void>;
}

/** A real API server after `pathgate install`. */
export async function startGuardedKubernetes(): Promise<Kubernetes> {
  const kubernetes = await startKubernetes();
  await undoOnFailure(kubernetes.stop, async () => {
    const env = { KUBECONFIG: kubernetes.adminKubeconfig };
    const { status, stderr } = await runPathgate(['install', '--user', 'pathgate'], { env });
    if (status !== 0) throw new Error(stderr);
  });
  return kubernetes;
}

export async function startFleet(): Promise<Fleet> {
  const origin = await startOrigin();
  const github = await origin.addresses();
  const kubernetes = await undoOnFailure(origin.stop, startGuardedKubernetes);
  const unanswered = new Map<number, Payload>();
  let singles = 0;
  let shared = 0;

  async function change(files: Files, apps: number[]): Promise<Change> {
    const payload = await origin.push(files);
    for (const app of apps) unanswered.set(app, payload);
    return { payload, apps };
  }

  async function answerOne(app: number, { after }: Payload): Promise<void> {
    const { metadata, ...rest } = await kubernetes.request('GET', `${APPLICATIONS}/${nameOf(app)}`);
    const annotations = { ...metadata.annotations, [ANNOTATIONS.refresh]: undefined };
    const synced = { ...rest, metadata: { ...metadata, annotations }, status: statusOf(app, github.repoUrl, after) };
    await kubernetes.request('PUT', `${APPLICATIONS}/${nameOf(app)}`, synced);
    unanswered.delete(app);
  }

  const fleet: Fleet = {
    kubernetes,
    origin,
    github,
    kubeconfig: kubernetes.directKubeconfig,
    size: 0,
    watch: await watchRefreshes(kubernetes),
    async grow(size) {
      fleet.watch.stop();
      const commit = await origin.commitApplications(fleet.size, size);
      const create = async (app: number): Promise<void> => {
        await kubernetes.create({ ...manifestOf(app, github.repoUrl), status: statusOf(app, github.repoUrl, commit) });
      };
      await pMap(range(fleet.size, size), create, { concurrency: WRITES_AT_ONCE });
      fleet.size = size;
      fleet.watch = await watchRefreshes(kubernetes);
    },
    changeNone: () => change({ 'docs/notes.md': randomUUID() }, []),
    changeOne() {
      // Any run of these steps is spread evenly over the fleet.
      const app = Math.floor(((++singles * GOLDEN_RATIO) % 1) * fleet.size);
      return change(editOfApp(app, randomUUID()), [app]);
    },
    changeShared() {
      const first = (shared++ % Math.max(1, Math.floor(fleet.size / SHARERS))) * SHARERS;
      return change(editOfBase(first, randomUUID()), range(first, Math.min(first + SHARERS, fleet.size)));
    },
    async answer({ apps, payload }) {
      await pMap(apps, (app) => answerOne(app, payload), { concurrency: WRITES_AT_ONCE });
      await patiently('the watch to catch up', () => apps.every((app) => !fleet.watch.pending.has(nameOf(app))));
    },
    async tidy() {
      await origin.setLatency(0);
      await pMap([...unanswered], ([app, payload]) => answerOne(app, payload), { concurrency: WRITES_AT_ONCE });
    },
    async stop() {
      fleet.watch.stop();
      await Promise.all([kubernetes.stop(), origin.stop()]);
    },
  };
  return fleet;
}
