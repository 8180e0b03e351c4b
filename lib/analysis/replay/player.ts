import { HOLD_LABEL } from '../../argocd/annotations.js';
import type { ArgoApi } from '../../argocd/api.js';
import type { Application } from '../../argocd/application.js';
import { revisionsIn } from '../../argocd/sources.js';
import { timeOf } from '../../argocd/status.js';
import type { Cluster } from '../../common/ports.js';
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

// Plays deliveries against a copy of the Applications. Time is virtual and starts at the first push,
// so that waiting costs nothing and the same input gives the same output.

const MINUTE_MS = 60_000;
/** Longer than any reconcile goes on requeueing itself. */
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

export async function openPlayer(fleet: Fleet, host: GitHost, pushes: RecordedPush[], argo?: ArgoApi): Promise<Player> {
  const settings = { ...fleet.settings, dryRun: false };
  const history = await openHistory(host, pushes, settings);
  const timeline = virtualTimeline();
  const copy = memoryCluster();
  await copy.putOwn('guards', {
    metadata: { namespace: settings.argocdNamespace, name: settings.installation },
    spec: { v: 1 },
  });
  const { getProject, getApplicationSet } = fleet.cluster;
  // The clock is set back to the pushes, so holds that have expired since then are left out here.
  const holds = fleet.holds?.inForce.map(({ configMap }) => configMap) ?? [];
  const listConfigMaps: Cluster['listConfigMaps'] = async (namespace, selector) =>
    selector === HOLD_LABEL ? holds : fleet.cluster.listConfigMaps(namespace, selector);
  const cluster = withAssumedArgo(
    { ...copy, getProject, getApplicationSet, listConfigMaps },
    history.resolve,
    settings,
    timeline,
  );
  const pipeline = openPipeline({ settings, git: history.git, cluster, argo, timeline });
  const joined = new Set<string>();
  const readable = new Map<string, boolean>();

  /** Whether its status names no revision and its refs can be read. It then counts as synced at the push's `before`. */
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

  /** Skips ahead by the longest soak and sweeps, until the rollouts are done or a round changes nothing. */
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
      // The others may be ahead of `before` or behind it, so they join after the push and are compared with `after`.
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
  /** Adds the Applications that follow the push's ref to the copy, and moves the ref. */
  prepare(event: RecordedPush, followers: Application[]): Promise<void>;
  /** Works through the queues until nothing more can happen. */
  finish(): Promise<void>;
}
