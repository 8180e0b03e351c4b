import type { AppConfig, GatedSource } from '../../core/config/config.js';
import { LimitError } from '../../core/errors.js';
import type { GitHost } from '../../core/ports.js';
import { membershipOf } from '../../core/rollout/rollout.js';
import { memoize } from '../../core/util/memoize.js';
import { fileSummary, movingSources, staysUngated } from '../../core/watch/change.js';
import type { Watch } from '../../core/watch/fingerprint.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { cachedTrees } from '../../pipeline/git/trees.js';
import { changedFiles, fingerprintAt } from '../../pipeline/git/walks.js';
import { gitProblem } from '../../pipeline/plan/read-ref.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { type Impact, inOrder, movedReason, unmoved, unserved, withProblem } from './impact.js';
import { placeMembers, type StagedApp } from './stages.js';

export interface Range {
  base: string;
  head: string;
}

/** Whether a source counts. An absent part may be anything. */
export type Concerns = (source: { repo?: string; ref?: string }) => boolean;

/** How what one source watches differs between the two commits. */
interface Difference {
  differs: boolean;
  /** Its paths match no file at either. */
  ungated: boolean;
  files: string[];
}

type Compare = (watch: Watch) => Promise<Difference>;

const LOCAL = 'local';

/** What would move if every Application were at `base`, and its ref went to `head`. */
export async function compareFleet(fleet: Fleet, git: GitHost, range: Range, concerns: Concerns): Promise<Impact[]> {
  const compare = await comparer(git, range);

  async function judge(fleetApp: FleetApp, refs: string[]): Promise<{ impact: Impact; staged?: StagedApp }> {
    const { app, application, config } = fleetApp;
    const [idle, still] = [unserved(fleetApp, refs), unmoved(fleetApp, refs)];
    if (idle || !application || !config) return { impact: idle ?? still };
    const change = await changeOf(config, concerns, compare);
    if (!change) return { impact: { ...still, revision: range.base } };
    const { rollouts, held } = membershipOf(fleet.rollouts, config.mode, application.metadata.labels);
    const impact = { ...still, affected: true, ...change, revision: range.head };
    const staged = { record: { uid: config.uid, app, rollouts, held }, staging: { change: range.head } };
    return { impact: held ? withProblem(impact, held) : impact, staged };
  }

  const results: Awaited<ReturnType<typeof judge>>[] = [];
  for (const fleetApp of fleet.apps) {
    const sources = fleetApp.follows.filter(concerns);
    if (sources.length === 0) continue;
    const refs = [...new Set(sources.flatMap(({ ref }) => ref ?? []))];
    const result = await judge(fleetApp, refs).catch((error: unknown) => {
      if (!(error instanceof LimitError)) throw error;
      return { impact: withProblem(unmoved(fleetApp, refs), gitProblem(LOCAL, error).problem) };
    });
    results.push(result);
  }
  const stages = placeMembers(
    fleet.rollouts,
    results.flatMap(({ staged }) => staged ?? []),
  );
  return inOrder(results.map(({ impact, staged }) => ({ ...impact, ...(staged && stages.get(staged.record.uid)) })));
}

/** Undefined if no source differs. */
async function changeOf(
  { sources, ignore }: AppConfig,
  concerns: Concerns,
  compare: Compare,
): Promise<Pick<Impact, 'reason' | 'files' | 'fileCount'> | undefined> {
  const compared: (GatedSource & Difference)[] = [];
  for (const source of sources) {
    if (source && concerns(source)) compared.push({ ...source, ...(await compare({ paths: source.paths, ignore })) });
  }
  const moving = movingSources(
    compared,
    ({ differs }) => differs,
    ({ tied }) => tied === true,
  );
  if (moving.length === 0) return undefined;
  const summary = fileSummary(moving.flatMap(({ files }) => files));
  return { reason: movedReason(summary.fileCount, moving), ...summary };
}

/** Applications that watch the same files share the work. */
async function comparer(git: GitHost, range: Range): Promise<Compare> {
  const trees = cachedTrees(git)(LOCAL);
  // Read by their trees, since a commit that lists no files would be taken for a failed read.
  const [base, head] = [(await git.commit(LOCAL, range.base)).tree, (await git.commit(LOCAL, range.head)).tree];
  // One listing is far cheaper than a read for each Application's directory.
  await trees.open(base, '', true);
  const known = new Map<string, Promise<Difference>>();

  return (watch) =>
    memoize(known, JSON.stringify(watch), async () => {
      const after = await fingerprintAt(trees, head, watch, true);
      const before = await unlessMissing(fingerprintAt(trees, base, watch, false));
      const differs = before?.digest !== after.digest;
      const ungated = staysUngated(after.ungated, before?.digest);
      // The list only explains the difference, so failing to make it must not hide that.
      const files = differs ? await changedFiles(trees, base, head, watch, ungated).catch(() => []) : [];
      return { differs, ungated, files };
    });
}
