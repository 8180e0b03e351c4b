import pMap from 'p-map';
import { UnreadError } from '../../common/errors.js';
import { firstFew, plural } from '../../common/text.js';
import type { GitHost } from '../../git/host.js';
import { commonRoot, nameOf } from '../../watch/inputs/repo-path.js';
import type { Snapshots } from '../../watch/inputs/snapshot.js';
import { createExaminer, objectNotChecked } from '../doctor/examine.js';
import { type Finding, problemFinding, type ReportedFinding, siftWaived } from '../doctor/finding.js';
import { type Examined, foldedBySet } from '../doctor/sets.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import type { AppChange } from '../generated/fleet-change.js';
import type { Concerns } from '../generated/generations.js';
import type { Caches, Range } from './commits.js';
import { type Comparison, compareFleet } from './compare.js';
import type { Impact } from './impact.js';

/** The most files whose content is read. Each can be a call to GitHub, and all must fit into a minute's share of those. */
const FILES_READ = 200;
const EXAMINED_AT_ONCE = 8;
const NAMES_SHOWN = 5;
const NAMES_OTHER_FILES = /^(?:kustomization(?:\.ya?ml)?|(?:Chart|requirements)\.yaml|\.argocd-source.*|.*sonnet)$/i;

type Commit = 'base' | 'head';

/** The errors that doctor finds at the head and not at the base, and a warning for what it could not check. */
export async function newErrors(
  fleet: Fleet,
  comparison: Comparison,
  filesRead = FILES_READ,
): Promise<{ errors: ReportedFinding[]; warnings: Warning[] }> {
  const suspects = await suspectsIn(comparison);
  if (suspects.length === 0) return { errors: [], warnings: [] };
  const reading = await boundedSnapshots(comparison, filesRead);
  const sets = new Map(fleet.sets.map((set) => [set.name, set]));
  const [atBase, atHead] = [examinerAt('base'), examinerAt('head')];

  function examinerAt(commit: Commit): (fleetApp: FleetApp) => Promise<Finding[]> {
    const examine = createExaminer({
      settings: fleet.settings,
      snapshots: reading[commit],
      rollouts: fleet.checkedRollouts,
    });
    return async ({ application, problem }) => {
      const findings = application ? await examine(application) : problem ? [problemFinding(problem)] : [];
      return siftWaived(findings, application).findings.filter(({ severity }) => severity === 'error');
    };
  }

  const unchecked: string[] = [];
  const check = async ({ base, head, generation }: AppChange): Promise<Examined[]> => {
    if (!head) return [];
    const after = reading.isSpent() ? undefined : await atHead(head);
    const before = base && after?.length ? await atBase(base) : [];
    if (!after || [...after, ...before].some(({ code }) => code === 'source-unreadable')) {
      unchecked.push(head.app);
      return [];
    }
    const findings = after.filter((found) => isNew(found, before)).map((found) => ({ app: head.app, ...found }));
    return [{ app: head.app, set: generation?.set ?? sets.get(head.set ?? ''), findings }];
  };
  const examined = await pMap(suspects, check, { concurrency: EXAMINED_AT_ONCE });
  // Proposing paths for a template needs all the set's Applications, so the fix that is given here is `auto`.
  const errors = foldedBySet(examined.flat()).findings;
  if (unchecked.length === 0) return { errors, warnings: [] };
  const why = reading.isSpent() ? `a preview reads at most ${plural(filesRead, 'file')}` : 'files could not be read';
  const message = `New errors were not looked for in ${firstFew(unchecked.sort(), NAMES_SHOWN)}: ${why}.`;
  return { errors, warnings: [{ ...objectNotChecked('', 'Run "pathgate doctor" in a checkout.'), message }] };
}

/** An error that lists files is new only if it lists a new file, so that a partial fix is not blamed. */
function isNew({ code, message, files }: Finding, before: Finding[]): boolean {
  const alike = before.filter((old) => old.code === code);
  if (!files?.length) return !alike.some((old) => old.message === message);
  return files.some((file) => !alike.some((old) => old.files?.includes(file)));
}

/** The Applications to check: those that move, then, nearest first, those that may read a changed file unwatched. */
async function suspectsIn({ apps, impacts, commits, range, concerns }: Comparison): Promise<AppChange[]> {
  const moving = new Set(impacts.flatMap(({ app, affected }) => (affected ? app : [])));
  const present = apps.filter(({ head }) => head && (moving.has(head.app) || head.follows.some(concerns)));
  if (present.length === 0) return [];
  const [base, head] = [await commits.snapshotAt(range.base), await commits.snapshotAt(range.head)];
  // Only an added or removed file, or an edit to a file that names others, can change which files are read.
  const structural = (await commits.changesIn(range)).files.filter(
    (path) =>
      base.files.get(path) !== 'file' || head.files.get(path) !== 'file' || NAMES_OTHER_FILES.test(nameOf(path)),
  );
  const nearness = ({ head: fleetApp }: AppChange): number => {
    if (moving.has(fleetApp?.app ?? '')) return Number.MAX_SAFE_INTEGER;
    // With `auto` or the whole repository it watches all that it reads, so it would have moved.
    const sources = fleetApp?.config?.sources.flatMap((source) => (source && !source.auto ? source : [])) ?? [];
    const paths = sources.filter(concerns).flatMap((source) => (source.paths.includes('') ? [] : source.paths));
    if (structural.length === 0 || (paths.length === 0 && !fleetApp?.problem)) return -1;
    return Math.max(...structural.slice(0, 50).map((path) => commonRoot([path, paths[0] ?? '']).length));
  };
  return present
    .map((change) => ({ change, near: nearness(change) }))
    .filter(({ near }) => near >= 0)
    .sort((a, b) => b.near - a.near)
    .map(({ change }) => change);
}

/** The compared ref's files at each commit. Past the bound, reading a further file fails. */
async function boundedSnapshots(
  { commits, range, concerns }: Comparison,
  most: number,
): Promise<Record<Commit, Snapshots> & { isSpent(): boolean }> {
  const read = new Set<string | undefined>();
  let isSpent = false;
  async function at(commit: string): Promise<Snapshots> {
    const whole = await commits.snapshotAt(commit);
    const snapshot = {
      files: whole.files,
      async read(path: string) {
        const sha = whole.nodes.get(path)?.sha;
        if (!read.has(sha) && read.size >= most) {
          isSpent = true;
          throw new UnreadError('Too many files were asked for.');
        }
        read.add(sha);
        return whole.read(path);
      },
    };
    return async (_url, served) => (served && concerns(served) ? snapshot : { why: 'no-access' });
  }
  return { base: await at(range.base), head: await at(range.head), isSpent: () => isSpent };
}

export interface ChangePreview {
  impacts: Impact[];
  /** What was left out, the fleet's own findings included. */
  warnings: Warning[];
  newErrors: Warning[];
  /** The Applications whose sources an ApplicationSet or a parent would edit. */
  edited: Set<string>;
}

/** All that a reviewer is told of a change. `git` is bound to the repository, and ignores its `repo` argument. */
export async function previewChange(
  fleet: Fleet,
  git: GitHost,
  range: Range,
  concerns: Concerns,
  caches?: Caches,
): Promise<ChangePreview> {
  const comparison = await compareFleet(fleet, git, range, concerns, { caches, filesRead: FILES_READ / 2 });
  const { impacts, apps, warnings, breakages } = comparison;
  const found = await newErrors(fleet, comparison);
  return {
    impacts,
    warnings: [...warnings.filter((warning) => !breakages.includes(warning)), ...found.warnings],
    newErrors: [...breakages, ...found.errors],
    edited: new Set(apps.flatMap(({ generated }) => (generated?.editsSources ? generated.app : []))),
  };
}
