import type { ArgoApi } from '../../argocd/api.js';
import { type Application, asApplication, splitName } from '../../argocd/application.js';
import { UnavailableError } from '../../common/errors.js';
import { membershipOf } from '../../gate/rollout/definition.js';
import { problemsIn } from '../../gate/status/problems.js';
import type { AppCache } from '../../gate/table/cache.js';
import { valuesOf } from '../../gate/table/collection.js';
import { cursorsIn } from '../../gate/table/cursor.js';
import type { Store } from '../../gate/table/store.js';
import { GITHUB_UNAVAILABLE, unlessMissing } from '../../git/host.js';
import { shortSha } from '../../git/objects.js';
import { follows } from '../../git/refs.js';
import { inOrder, placeMembers, unmoved, unserved, withProblem } from '../affected/impact.js';
import type { RecordedDelivery, RecordedPush } from '../files/deliveries.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { type GitSource, requireAfter, UNKNOWN_COMMIT, withUnreadAtHead } from './git.js';
import { hasMoved, impactOf, type ReplayImpact } from './impact.js';
import { openPlayer, type Player } from './player.js';

interface Played {
  delivery: RecordedDelivery;
  impacts: ReplayImpact[];
}

export interface Replay {
  played: Played[];
  /** What the result takes for granted. */
  assumptions: string[];
  /** Steps that failed, each as `subject: cause`. */
  faults: string[];
}

const ARGO_ASSUMED = "Nothing was written. Argo CD's part is assumed: each change renders, syncs and turns Healthy.";
const UNCONNECTED = "pathgate counts as not connected to Argo CD's API, with which it would keep hand edits.";
const EXPANDED =
  'ApplicationSets are as the files have them, and were expanded once, with Git as it was before the first push.';
const RENDERED = 'Charts of Applications were rendered once, as they are on disk.';
const UNREAD_REFS = `${shortSha(UNKNOWN_COMMIT)} stands for the head of a ref that could not be read; GITHUB_TOKEN would show it.`;

/** It writes to a copy of the Applications, and never to a cluster. */
export async function replay(
  deliveries: RecordedDelivery[],
  fleet: Fleet,
  source: GitSource,
  argo?: ArgoApi,
): Promise<Replay> {
  const followed = new Map<RecordedPush, Follower[]>();
  for (const event of deliveries.filter((delivery) => 'push' in delivery)) {
    const followers = await followersOf(event, fleet, source);
    if (followers.length === 0) continue;
    followed.set(event, followers);
    await requireAfter(source, event);
  }
  const pushes = [...followed.keys()];
  const player = await openPlayer(fleet, source.git, pushes, argo);

  const played: Played[] = [];
  for (const delivery of deliveries) {
    const followers = 'push' in delivery && followed.get(delivery);
    const impacts = followers ? await playPush(fleet, source, player, delivery, followers) : [];
    played.push({ delivery, impacts });
  }

  const patches = played.flatMap(({ impacts }) => impacts.flatMap(({ patch }) => patch ?? []));
  const assumptions = [
    ...(pushes.length > 0 ? [ARGO_ASSUMED] : []),
    ...(!argo && played.some(({ impacts }) => impacts.some(({ drift }) => drift)) ? [UNCONNECTED] : []),
    ...('path' in fleet.origin && fleet.sets.length > 0 ? [EXPANDED] : []),
    ...(fleet.charts?.length ? [RENDERED] : []),
    ...(patches.some((patch) => JSON.stringify(patch).includes(UNKNOWN_COMMIT)) ? [UNREAD_REFS] : []),
  ];
  return { played, assumptions, faults: [...player.pipeline.faults] };
}

/** An Application that follows a pushed ref. */
interface Follower {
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

async function followersOf(event: RecordedPush, fleet: Fleet, source: GitSource): Promise<Follower[]> {
  const concerns = await concernsOf(event, source);
  return fleet.apps.flatMap((fleetApp) => {
    const sources = fleetApp.follows.filter(concerns);
    return sources.length > 0
      ? { fleetApp, concerns, refs: [...new Set(sources.flatMap(({ ref }) => ref ?? []))] }
      : [];
  });
}

/** Plays one push, and reads from the table what it did to each Application that follows its ref. */
async function playPush(
  fleet: Fleet,
  source: GitSource,
  player: Player,
  event: RecordedPush,
  followers: Follower[],
): Promise<ReplayImpact[]> {
  const { pipeline } = player;
  const served = followers.flatMap(({ fleetApp }) => (!unserved(fleetApp, []) && fleetApp.application) || []);
  await player.prepare(
    event,
    served.map((app) => withUnreadAtHead(app, source, fleet.settings)),
  );
  const before = await cachesIn(pipeline.store);
  pipeline.patches.clear();
  await pipeline.deliver(event);
  await player.finish();

  const caches = await cachesIn(pipeline.store);
  const cursors = await pipeline.store.cursors.all();
  const outage = valuesOf(cursors).find((cursor) => cursor.problem?.code === GITHUB_UNAVAILABLE)?.problem;
  if (outage) throw new UnavailableError(outage.message);
  const isStaged = ({ metadata: { uid } }: Application): boolean => {
    const cache = caches.get(uid);
    return cache !== undefined && !cache.mode && hasMoved(before.get(uid), cache);
  };
  const stages = placeMembers(fleet.rollouts, served.filter(isStaged));
  const cursorOf = cursorsIn(cursors);

  const impacts: ReplayImpact[] = [];
  for (const { fleetApp, refs, concerns } of followers) {
    const uid = fleetApp.config?.uid ?? '';
    const idle = { ...(unserved(fleetApp, refs) ?? unmoved(fleetApp, refs)), patch: null, patches: [] };
    const [start, cache] = [before.get(uid), caches.get(uid)];
    if (!start || !cache) {
      impacts.push(idle);
      continue;
    }
    const app = cache.standing && asApplication(await pipeline.cluster.getApplication(...splitName(cache.app)));
    const patches = pipeline.patches.get(cache.app) ?? [];
    const evidence = { event, source, start, cache, app, patches, cursorOf, concerns };
    const impact = { ...idle, ...(await impactOf(evidence)), ...stages.get(cache.app) };
    const fault = app && isStaged(app) ? membershipOf(fleet.rollouts, app.metadata.labels)?.fault : undefined;
    const problem =
      problemsIn(cache, cursorOf).find(({ effect }) => effect === 'stops') ?? fault ?? fleetApp.config?.caveats[0];
    impacts.push(problem ? withProblem(impact, problem) : impact);
  }
  return inOrder(impacts);
}

async function cachesIn({ caches }: Store): Promise<Map<string, AppCache>> {
  return new Map(valuesOf(await caches.all()).map((cache) => [cache.uid, cache]));
}
