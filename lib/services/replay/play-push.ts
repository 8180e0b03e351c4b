import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { Application } from '../../core/argocd/application.js';
import { asApplication } from '../../core/argocd/application.js';
import { UnavailableError } from '../../core/errors.js';
import { follows } from '../../core/git/refs.js';
import type { AppRecord } from '../../core/record/schema.js';
import { problemOf } from '../../core/status/problem-of.js';
import { GITHUB_UNAVAILABLE } from '../../core/watch/cursor.js';
import type { AppCache } from '../../gate/cache.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { splitName } from '../../pipeline/live.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { cursorsIn, type Store } from '../../pipeline/store/store.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { inOrder, unmoved, unserved, withProblem } from '../impact/impact.js';
import { placements } from '../impact/stages.js';
import { STAGED_ELSEWHERE } from './apply.js';
import type { GitSource } from './git-source.js';
import { guardedImpact, guardedPlacements, hasMoved } from './guarded.js';
import type { Player } from './pipeline.js';
import { type ReplayImpact, verdictOn } from './verdict.js';

export interface Story {
  fleet: Fleet;
  source: GitSource;
  player: Player;
  applied: boolean;
}

export interface Follower {
  fleetApp: FleetApp;
  refs: string[];
  /** Whether a source follows the pushed ref. */
  concerns(source: { repo?: string; ref?: string }): boolean;
}

export async function concernsOf({ repo, push }: RecordedPush, { git }: GitSource): Promise<Follower['concerns']> {
  const defaultBranch = push.defaultBranch ?? (await unlessMissing(git.defaultBranch(repo)));
  return (source) =>
    (source.repo ?? repo) === repo && (source.ref === undefined || follows(source.ref, push.ref, defaultBranch));
}

export async function followersOf(event: RecordedPush, fleet: Fleet, source: GitSource): Promise<Follower[]> {
  const concerns = await concernsOf(event, source);
  return fleet.apps.flatMap((fleetApp) => {
    const sources = fleetApp.follows.filter(concerns);
    return sources.length > 0
      ? { fleetApp, concerns, refs: [...new Set(sources.flatMap(({ ref }) => ref ?? []))] }
      : [];
  });
}

/** Plays one push, and reads from the table what it did to each of those who follow its ref. */
export async function playPush(story: Story, event: RecordedPush, followers: Follower[]): Promise<ReplayImpact[]> {
  const { fleet, source, player, applied } = story;
  const { pipeline } = player;
  const served = followers.flatMap(({ fleetApp }) => (!unserved(fleetApp, []) && fleetApp.application) || []);
  const leftOut = await player.prepare(event, served);
  const before = await recordsIn(pipeline.store);
  const cachesBefore = await cachesIn(pipeline.store);
  pipeline.patches.clear();
  await pipeline.deliver(event);
  await player.finish();

  const after = await recordsIn(pipeline.store);
  const caches = await cachesIn(pipeline.store);
  const cursors = await pipeline.store.cursors.all();
  const cursorOf = cursorsIn(cursors);
  const outage = valuesOf(cursors).find((cursor) => cursor.problem?.code === GITHUB_UNAVAILABLE)?.problem;
  // With --apply, what was written must still be shown.
  if (outage && !applied) throw new UnavailableError(outage.message);
  const moved = [...after.values()].filter(
    ({ uid, target }) => target.cause === 'changed' && target.id !== before.get(uid)?.target.id,
  );
  const movedUids = new Set(moved.map(({ uid }) => uid));
  const hasMovedNow = ({ metadata: { uid } }: Application): boolean => {
    const cache = caches.get(uid);
    return cache !== undefined && hasMoved(cachesBefore.get(uid), cache);
  };
  const stages = new Map([
    ...placements(fleet.rollouts, moved),
    ...guardedPlacements(fleet.rollouts, served.filter(hasMovedNow)),
  ]);

  const impacts: ReplayImpact[] = [];
  for (const { fleetApp, refs, concerns } of followers) {
    const uid = fleetApp.config?.uid ?? '';
    const [start, record] = [before.get(uid), after.get(uid)];
    const idle = { ...(unserved(fleetApp, refs) ?? unmoved(fleetApp, refs)), patch: null, patches: [] };
    const excluded = leftOut.get(uid);
    const [known, cache] = [cachesBefore.get(uid), caches.get(uid)];
    if (known && cache) {
      const app = cache.standing && asApplication(await pipeline.cluster.getApplication(...splitName(cache.app)));
      const patches = pipeline.patches.get(fleetApp.app) ?? [];
      const impact = {
        ...idle,
        ...guardedImpact({ start: known, cache, app, patches, concerns, doubt: source.doubts.get(event) }),
        ...stages.get(uid),
      };
      const ofRef = cache.sources.map((one) => one && cursorOf(one)?.problem).find(Boolean);
      const problem = cache.problem ?? ofRef ?? (applied && stages.has(uid) ? STAGED_ELSEWHERE : undefined);
      impacts.push(problem ? withProblem(impact, problem) : impact);
      continue;
    }
    if (!start || !record) {
      impacts.push(excluded ? withProblem(idle, excluded) : idle);
      continue;
    }
    const affected = movedUids.has(uid);
    const patches = affected ? (pipeline.patches.get(fleetApp.app) ?? []) : [];
    const verdict = await verdictOn({ event, source, concerns, start, record, affected, patches, cursorOf });
    const impact = { ...idle, ...verdict, ...stages.get(uid) };
    const problem = problemOf(record, cursorOf) ?? (applied && stages.has(uid) ? STAGED_ELSEWHERE : undefined);
    impacts.push(problem ? withProblem(impact, problem) : impact);
  }
  return inOrder(impacts);
}

async function recordsIn({ records }: Store): Promise<Map<string, AppRecord>> {
  return new Map(valuesOf(await records.all()).map((record) => [record.uid, record]));
}

async function cachesIn({ appCaches }: Store): Promise<Map<string, AppCache>> {
  return new Map(valuesOf(await appCaches.all()).map((cache) => [cache.uid, cache]));
}
