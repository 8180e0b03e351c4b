import { setTimeout as sleep } from 'node:timers/promises';
import { memoryCluster } from '../../adapters/embedded/memory-cluster.js';
import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { Application } from '../../core/argocd/application.js';
import { configOf } from '../../core/config/config.js';
import { shortSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import type { Message } from '../../core/messages.js';
import type { GitHost } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { deployedRevision } from '../../core/record/baseline.js';
import { descendsFrom, unlessMissing } from '../../pipeline/git/ancestry.js';
import type { Store } from '../../pipeline/store/store.js';
import type { Fleet } from '../fleet/fleet.js';
import type { GitSource } from './git-source.js';
import { type History, openHistory } from './history.js';
import { openPipeline, type Player, type Timeline } from './pipeline.js';

// Deliveries against the real cluster and the refs' present heads.

const ANCESTRY_STEPS = 1000;

const REAL_TIME: Timeline = { now: Date.now, reach: (time) => sleep(Math.max(time - Date.now(), 0)) };

export const STAGED_ELSEWHERE: Problem = {
  code: 'rollout-not-applied',
  message: '--apply leaves it alone: only the installation knows whether its rollout is halted',
  fix: 'redeliver the push to the installation, or wait for its next sweep',
};

/** Only a change is acted on: an enrolment is not the push's doing, and a rollout's progress is not known here. */
async function admits(message: Message, { records, appCaches }: Store): Promise<boolean> {
  if (message.kind === 'reconcile') return (await appCaches.get(message.uid)).value?.decision?.cause === 'changed';
  if (message.kind !== 'decision') return message.kind === 'hint';
  const { target } = (await records.get(message.uid)).value ?? {};
  return target?.cause === 'changed' && !target.staging;
}

export interface Applying {
  /** How long to follow each push. */
  waitSeconds: number;
  /** The pause of the installation, if one is named. */
  control?: Store['control'];
}

export async function openApply(
  fleet: Fleet,
  { git, kind }: GitSource,
  pushes: RecordedPush[],
  { waitSeconds, control }: Applying,
): Promise<Player> {
  const { settings } = fleet;
  const atStart = await openHistory(git, pushes, settings);
  const atPresent = await openHistory(git, [], settings);
  // The sweep sees only those who follow a replayed ref. Apply reads and writes the live objects.
  const listed = memoryCluster();
  const cluster = { ...fleet.cluster, listApplications: listed.listApplications };
  const pipeline = openPipeline({ settings, git, cluster, timeline: REAL_TIME, control, admits });
  const forcedTo = new Set(pushes.flatMap(({ push, payload }) => (payload.forced === true ? push.after : [])));

  return {
    pipeline,
    async prepare(event, followers) {
      const leftOut = new Map<string, Problem>();
      for (const app of followers) {
        const behind = kind === 'repo' && (await cloneIsBehind(app, event.repo, fleet, git, atPresent, forcedTo));
        if (behind) leftOut.set(app.metadata.uid, behind);
        else listed.put(await atStart.assumeSynced(app, Date.now()));
      }
      await pipeline.sweep();
      return leftOut;
    },
    finish: () => pipeline.drain(waitSeconds),
  };
}

/** A clone's branch may be older than what is deployed, and must not take an Application back. */
async function cloneIsBehind(
  app: Application,
  repo: string,
  { settings }: Fleet,
  git: GitHost,
  present: History,
  forcedTo: Set<string>,
): Promise<Problem | undefined> {
  for (const [index, source] of configOf(app, settings).sources.entries()) {
    const deployed = source?.pin ?? deployedRevision(app, index);
    if (source?.repo !== repo || !deployed) continue;
    const head = await present.headOf(repo, source.ref);
    if (head === deployed || isZeroSha(head) || forcedTo.has(head)) continue;
    const known = await unlessMissing(git.commit(repo, deployed));
    if (known && !(await descendsFrom(git, repo, deployed, head, ANCESTRY_STEPS))) continue;
    return {
      code: 'clone-behind',
      message: `it is at ${shortSha(deployed)}, which ${source.ref} in --repo has not reached`,
      fix: 'pull, or leave --repo out and set GITHUB_TOKEN',
    };
  }
  return undefined;
}
