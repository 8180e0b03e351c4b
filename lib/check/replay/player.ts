import { HOLD_LABEL } from '../../argocd/annotations.js';
import type { Application } from '../../argocd/application.js';
import { revisionsIn } from '../../argocd/sources.js';
import { timeOf } from '../../argocd/status.js';
import { isPlainObject } from '../../common/values.js';
import { configOf } from '../../gate/config.js';
import { asMigrated } from '../../gate/migrate/application.js';
import { listProgress } from '../../gate/rollout/progress.js';
import { type GitHost, unlessMissing } from '../../git/host.js';
import { memoryCluster } from '../../hosts/memory/cluster.js';
import type { RecordedPush } from '../files/deliveries.js';
import type { Fleet } from '../fleet/fleet.js';
import { withAssumedArgo, withoutRequests } from './assumed-argo.js';
import { openHistory } from './git.js';
import { openPipeline, type Pipeline, type Timeline } from './pipeline.js';

// Deliveries against a copy of the Applications. Time is virtual and starts at the first push,
// so that waiting costs nothing and the same input gives the same output.

const MINUTE_MS = 60_000;
/** Longer than the pipeline goes on looking again by itself. */
const PATIENCE_SECONDS = 24 * 60 * 60;
const UNDATED = Date.UTC(2026, 0, 1);

function virtualTimeline(): Timeline {
  let now = 0;
  return {
    now: () => now,
    async reach(time) {
      if (time > now) now = time;
    },
  };
}

export async function openPlayer(fleet: Fleet, host: GitHost, pushes: RecordedPush[]): Promise<Player> {
  const settings = { ...fleet.settings, dryRun: false };
  const history = await openHistory(host, pushes, settings);
  const timeline = virtualTimeline();
  const copy = memoryCluster();
  await copy.putOwn('guards', {
    metadata: { namespace: settings.argocdNamespace, name: settings.installation },
    spec: { v: 1 },
  });
  const { getProject, getApplicationSet, listConfigMaps } = fleet.cluster;
  // Time here is that of the pushes, when a hold that has run out since would still be in force.
  const holds = fleet.holds?.inForce.map(({ configMap }) => configMap) ?? [];
  const cluster = {
    ...withAssumedArgo(copy, history.resolve, timeline),
    getProject,
    getApplicationSet,
    listConfigMaps: async (namespace: string, selector: string) =>
      selector === HOLD_LABEL ? holds : listConfigMaps(namespace, selector),
  };
  const pipeline = openPipeline({ settings, git: history.git, cluster, timeline });
  const joined = new Set<string>();
  const readable = new Map<string, boolean>();

  /** Whether all that is known of it is its refs, so that it can be swept up before the push without being moved. */
  async function isAtItsRefs(app: Application): Promise<boolean> {
    if (app.status?.history?.length || app.status?.sync?.status === 'Synced' || revisionsIn(app.status?.sync)[0])
      return false;
    const revisions = await history.resolve(app);
    for (const [index, source] of configOf(app, settings).sources.entries()) {
      if (!source) continue;
      const sha = revisions[index] ?? '';
      if (!readable.has(sha)) readable.set(sha, Boolean(await unlessMissing(host.commit(source.repo, sha))));
      if (!readable.get(sha)) return false;
    }
    return true;
  }

  async function join(apps: Application[]): Promise<void> {
    for (const app of apps) copy.put(withoutRequests(asMigrated(app)));
    if (apps.length > 0) await pipeline.sweep();
  }

  /** A soak ends with a sweep. Each round passes at least one stage, or nothing more will. */
  async function finishRollouts(): Promise<void> {
    const soaks = fleet.rollouts.flatMap(({ spec }) => spec?.stages.map((stage) => stage.soakSeconds) ?? []);
    for (let last = ''; soaks.length > 0; ) {
      const members = (await listProgress({ cluster, settings })).flatMap(({ spec }) => spec.members);
      const open = JSON.stringify(members.flatMap(({ staging }) => staging ?? []));
      if (open === '[]' || open === last) return;
      last = open;
      await timeline.reach(timeline.now() + Math.max(...soaks) * 1000);
      await pipeline.sweep();
      await pipeline.drain(PATIENCE_SECONDS);
    }
  }

  return {
    pipeline,
    async prepare(event, followers) {
      const newcomers = followers.filter(({ metadata }) => joined.size < joined.add(metadata.uid).size);
      await timeline.reach(timeOfPush(event) - MINUTE_MS);
      for (const app of newcomers) await timeline.reach(lastActivity(app) + MINUTE_MS);
      const early: Application[] = [];
      const late: Application[] = [];
      for (const app of newcomers) {
        ((await isAtItsRefs(app)) ? early : late).push(await history.assumeSynced(app, timeline.now() - MINUTE_MS));
      }
      await join(early);
      await pipeline.drain(PATIENCE_SECONDS);
      // The others may be ahead of `before` or behind it, so the first head that they are held against is `after`.
      await timeline.reach(timeline.now() + MINUTE_MS);
      await history.advance(event);
      await join(late);
    },
    async finish() {
      await pipeline.drain(PATIENCE_SECONDS);
      await finishRollouts();
    },
  };
}

function timeOfPush({ payload: { repository, head_commit: head } }: RecordedPush): number {
  const pushedAt = isPlainObject(repository) && typeof repository.pushed_at === 'number' ? repository.pushed_at : 0;
  const times = [new Date(pushedAt * 1000).getTime(), isPlainObject(head) ? timeOf(String(head.timestamp)) : 0];
  return times.find((time) => time > 0) ?? UNDATED;
}

function lastActivity({ status }: Application): number {
  const { startedAt, finishedAt } = status?.operationState ?? {};
  const times = [status?.reconciledAt, status?.history?.at(-1)?.deployedAt, startedAt, finishedAt];
  return Math.max(...times.map((time) => timeOf(time) || 0));
}

/** Plays pushes one after the other. */
export interface Player {
  pipeline: Pipeline;
  /** Sweeps up the served Applications that follow the push's ref. */
  prepare(event: RecordedPush, followers: Application[]): Promise<void>;
  /** Takes what is queued as far as it goes. */
  finish(): Promise<void>;
}
