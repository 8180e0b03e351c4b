import type { RecordedDelivery, RecordedPush } from '../../adapters/files/deliveries.js';
import { UNKNOWN_COMMIT } from '../../adapters/git/made-up.js';
import { shortSha } from '../../core/git/objects.js';
import { finding } from '../../doctor/finding.js';
import type { Fleet } from '../fleet/fleet.js';
import { type Applying, openApply } from './apply.js';
import { openDryRun } from './dry-run.js';
import { type GitSource, requireAfter } from './git-source.js';
import { type Follower, followersOf, playPush } from './play-push.js';
import type { ReplayImpact } from './verdict.js';

interface Played {
  delivery: RecordedDelivery;
  impacts: ReplayImpact[];
}

export interface Replay {
  played: Played[];
  applied: boolean;
  /** What the result takes for granted. */
  assumptions: string[];
  /** Steps that failed, each as whom it was for and why. */
  faults: string[];
}

const ARGO_ASSUMED = "Nothing was written. Argo CD's part is assumed: each change renders, syncs and turns Healthy.";
const EXPANDED =
  'ApplicationSets are as the files have them, and were expanded once, with Git as it was before the first push.';
const RENDERED = 'Charts of Applications were rendered once, as they are on disk.';
const UNREAD_REFS = `${shortSha(UNKNOWN_COMMIT)} stands for the head of a ref that could not be read; GITHUB_TOKEN would show it.`;

/** What is written must rest on the live objects, so files only say which of them to consider. */
export function chosenByFiles(live: Fleet, files: Fleet): Fleet {
  const named = new Set(files.apps.map(({ app }) => app));
  const sets = new Set<string | undefined>(files.sets.map(({ name }) => name));
  const apps = live.apps.filter(({ app, set }) => named.delete(app) || sets.has(set));
  for (const name of sets) if (name !== undefined && !apps.some(({ set }) => set === name)) named.add(name);
  const absent = finding(
    'object-not-checked',
    'It is not in the cluster, and --apply creates no Application.',
    'Create it first.',
  );
  const chosen = live.sets.filter(({ name }) => sets.has(name));
  return {
    ...live,
    apps,
    sets: chosen,
    findings: [...files.findings, ...[...named].map((app) => ({ app, ...absent }))],
  };
}

/** With `apply` it writes to the fleet's cluster. Without, it is a dry run. */
export async function replay(
  deliveries: RecordedDelivery[],
  fleet: Fleet,
  source: GitSource,
  apply?: Applying,
): Promise<Replay> {
  const applied = apply !== undefined;
  const followed = new Map<RecordedPush, Follower[]>();
  for (const event of deliveries.filter((delivery) => 'push' in delivery)) {
    const followers = await followersOf(event, fleet, source);
    if (followers.length === 0) continue;
    followed.set(event, followers);
    // GitHub's present head is the truth, whatever became of the commit. A clone that lacks it is out of date.
    if (!applied || source.kind === 'repo') await requireAfter(source, event);
  }
  const pushes = [...followed.keys()];
  const player = await (apply ? openApply(fleet, source, pushes, apply) : openDryRun(fleet, source.git, pushes));

  const played: Played[] = [];
  for (const delivery of deliveries) {
    const followers = 'push' in delivery && followed.get(delivery);
    const impacts = followers ? await playPush({ fleet, source, player, applied }, delivery, followers) : [];
    played.push({ delivery, impacts });
  }

  const patches = played.flatMap(({ impacts }) => impacts.flatMap(({ patch }) => patch ?? []));
  const assumptions = [
    ...(!applied && pushes.length > 0 ? [ARGO_ASSUMED] : []),
    ...('path' in fleet.origin && fleet.sets.length > 0 ? [EXPANDED] : []),
    ...(fleet.charts?.length ? [RENDERED] : []),
    ...(patches.some((patch) => JSON.stringify(patch).includes(UNKNOWN_COMMIT)) ? [UNREAD_REFS] : []),
  ];
  return { played, applied, assumptions, faults: [...player.pipeline.faults] };
}
