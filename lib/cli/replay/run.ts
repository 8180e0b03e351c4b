import { type RecordedDelivery, type RecordedPush, readDeliveries } from '../../adapters/files/deliveries.js';
import { UNKNOWN_COMMIT } from '../../adapters/git/made-up.js';
import { shortSha } from '../../core/git/objects.js';
import type { Fleet } from '../../services/fleet/fleet.js';
import { openApply } from '../../services/replay/apply.js';
import { openDryRun } from '../../services/replay/dry-run.js';
import { type GitSource, openGit, requireAfter } from '../../services/replay/git-source.js';
import { type Follower, followersOf, playPush } from '../../services/replay/play-push.js';
import { fleetFrom } from '../context/fleet-options.js';
import type { SettingsOptions } from '../context/settings-options.js';
import { warn } from '../output/impact-table.js';
import { printJson } from '../output/terminal.js';
import { asJson, asText, type Played, type Replay } from './report.js';

export interface ReplayOptions extends SettingsOptions {
  apps?: string;
  repo?: string;
  apply?: boolean;
  wait: number;
  all?: boolean;
  json?: boolean;
}

const FILE_LISTS =
  "With neither --repo nor GITHUB_TOKEN, this goes by the payloads' file lists, which can be incomplete. " +
  'It cannot see earlier pushes, reverts, or paths that match no file.';
const ARGO_ASSUMED = "Nothing was written. Argo CD's part is assumed: each change renders, syncs and turns Healthy.";
const UNREAD_REFS = `${shortSha(UNKNOWN_COMMIT)} stands for the head of a ref that could not be read; GITHUB_TOKEN would show it.`;

export async function runReplay(paths: string[], options: ReplayOptions): Promise<void> {
  const deliveries = await readDeliveries(paths);
  const pushes = deliveries.filter((delivery) => 'push' in delivery);
  const fleet = await (options.apply ? liveFleet(options) : fleetFrom(options));
  for (const warning of fleet.warnings) warn(warning);
  const source = await openGit(options, pushes, fleet.apps);
  try {
    if (source.kind === 'file lists' && pushes.length > 0) warn(FILE_LISTS);
    const replay = await play(deliveries, fleet, source, options);
    if (options.json) printJson(asJson(replay));
    else process.stdout.write(asText(replay, options.all === true));
  } finally {
    await source.close();
  }
}

/** What is written must rest on the live objects, so files only say which of them to consider. */
async function liveFleet(options: ReplayOptions): Promise<Fleet> {
  if (options.apps === undefined) return fleetFrom(options);
  const files = await fleetFrom(options);
  const live = await fleetFrom({ ...options, apps: undefined, namespace: files.settings.namespaces });
  const named = new Set(files.apps.map(({ app }) => app));
  const apps = live.apps.filter(({ app }) => named.delete(app));
  const absent = [...named].map((app) => `${app} is not in the cluster, and --apply creates no Application.`);
  return { ...live, apps, warnings: [...files.warnings, ...absent] };
}

async function play(
  deliveries: RecordedDelivery[],
  fleet: Fleet,
  source: GitSource,
  options: ReplayOptions,
): Promise<Replay> {
  const applied = options.apply === true;
  const followed = new Map<RecordedPush, Follower[]>();
  for (const event of deliveries.filter((delivery) => 'push' in delivery)) {
    const followers = await followersOf(event, fleet, source);
    if (followers.length === 0) continue;
    followed.set(event, followers);
    // GitHub's present head is the truth, whatever became of the commit. A clone that lacks it is out of date.
    if (!applied || source.kind === 'repo') await requireAfter(source.git, event, options.repo);
  }
  const pushes = [...followed.keys()];
  const player = await (applied
    ? openApply(fleet, source, pushes, options.wait)
    : openDryRun(fleet, source.git, pushes));

  const played: Played[] = [];
  for (const delivery of deliveries) {
    const followers = 'push' in delivery && followed.get(delivery);
    const impacts = followers ? await playPush({ fleet, source, player, applied }, delivery, followers) : [];
    played.push({ delivery, impacts });
  }
  for (const fault of player.pipeline.faults) warn(`A step failed for ${fault}`);

  const patches = played.flatMap(({ impacts }) => impacts.flatMap(({ patch }) => patch ?? []));
  const assumptions = [
    ...(!applied && pushes.length > 0 ? [ARGO_ASSUMED] : []),
    ...(patches.some((patch) => JSON.stringify(patch).includes(UNKNOWN_COMMIT)) ? [UNREAD_REFS] : []),
  ];
  return { played, applied, assumptions };
}
