import { ANNOTATIONS } from '../../argocd/annotations.js';
import type { Mode } from '../../common/settings.js';
import type { AppConfig } from '../../gate/config.js';
import { exceptionsFor } from '../../watch/ignore.js';
import {
  doubtOf,
  fallbackCause,
  fallbackProblem,
  needsWholeRepository,
  TOO_LARGE,
} from '../../watch/inputs/fallback.js';
import type { Reading } from '../../watch/inputs/reading.js';
import { outermost } from '../../watch/inputs/repo-path.js';
import type { SnapshotFiles } from '../../watch/inputs/snapshot.js';
import { type Finding, finding, problemFinding, someOf } from './finding.js';
import { type Fault, fromRoot, itemFault, itemsOf, lacksSlash, missingSlash } from './path-items.js';
import { annotationLine, ignored, leftOut, type Proposal, propose, type Sample } from './proposal.js';
import type { CheckedSource } from './sources.js';

/** Paths are too wide when they watch this many times the files that are needed, and this many more. */
const TOO_WIDE = { times: 4, more: 10 };

const EXCEPTIONS_SHOWN = 20;

/** Compares the paths annotation with what the sources read. */
export function checkPaths(annotation: string | undefined, sources: CheckedSource[]): Finding[] {
  const reading = sources.filter((source) => source.readings.some(({ watch }) => watch.length > 0));
  if (reading.length === 0) return [];
  const proposal = propose(sources);
  const items = itemsOf(annotation);
  if (items.length === 0) return proposal.items.includes('') ? [] : [noPaths(proposal)];

  const mistakes = new Set<string>();
  const faults = reading.flatMap((source) => {
    const own = items.filter((item) => lacksSlash(item, source));
    for (const item of own) mistakes.add(item);
    return [...own.map((item) => missingSlash(item, source)), ...coverageFaults(source, own.map(fromRoot))];
  });
  faults.push(...items.flatMap((item) => (mistakes.has(item) ? [] : (itemFault(item, sources, proposal) ?? []))));
  faults.push(...reading.flatMap((source) => tooWide(source, proposal) ?? []).slice(0, 1));
  const awaiting = reading.filter(({ isUngated, readings }) => isUngated && isAwaiting(readings));
  return [...faults.map((fault) => withProposal(fault, proposal)), ...awaiting.map(nothingToWatch)];
}

function isAwaiting(readings: Reading[]): boolean {
  const { read, future } = leftOut(readings, []);
  return read.total === 0 && future.total > 0;
}

function nothingToWatch({ label }: CheckedSource): Finding {
  const message = `${label} reads no file yet and the paths match none, so every commit to its repository counts.`;
  return finding('nothing-to-watch', message, `Set ${ANNOTATIONS.pathChoice}: auto, or add a file that it reads.`);
}

function withProposal({ code, message, files }: Fault, { value }: Proposal): Finding {
  return { ...finding(code, message, `Set ${annotationLine(value)}`), annotation: value, ...(files && { files }) };
}

function noPaths(proposal: Proposal): Finding {
  const message =
    'There is no paths annotation, so every commit to the repository counts as a change. With pathgate/paths: auto it needs none.';
  if (proposal.isComplete) return withProposal({ code: 'no-paths', message }, proposal);
  return finding('no-paths', message, `Set ${ANNOTATIONS.paths} to all that it reads; not all of that is known here.`);
}

/** `mended` are the paths that the user meant by items with a missing slash, which are reported by themselves. */
function coverageFaults(source: CheckedSource, mended: string[]): Fault[] {
  const { label, tree, paths, covering, readings } = source;
  const { read, possible, future } = leftOut(readings, [...covering, ...mended]);
  const matchNothing = tree && [...paths, ...mended].every((item) => tree.matches(item).files === 0);
  if (matchNothing && leftOut(readings, []).read.total > 0) {
    const reads = leftOut(readings, []).read;
    const message = `${label} reads ${listed(reads)}, but the paths match no file in its repository. pathgate watches all of that repository until one matches.`;
    return [{ code: 'source-unwatched', message, files: reads.files }];
  }
  if (read.total > 0) {
    const message = `${label} reads ${listed(read)}, which the paths leave out. A change there would not be deployed.`;
    return [{ code: 'input-left-out', message, files: read.files }];
  }
  if (possible.total > 0) {
    const message = `${label} may read ${listed(possible)}, which the paths leave out.`;
    return [{ code: 'possible-input-left-out', message, files: possible.files }];
  }
  if (future.total === 0) return [];
  const message = `${label} would read a new file such as ${future.files[0]}, which the paths leave out.`;
  return [{ code: 'possible-input-left-out', message }];
}

function tooWide({ label, tree, paths, path }: CheckedSource, proposal: Proposal): Fault | undefined {
  if (!tree || !proposal.isComplete || proposal.items.includes('')) return undefined;
  if (paths.includes('')) {
    const why = path ? '' : ' It has no path, so "." is the root.';
    return { code: 'paths-too-wide', message: `${label} watches its whole repository, so every commit counts.${why}` };
  }
  const [watched, needed] = [filesIn(tree, paths), filesIn(tree, proposal.items)];
  if (watched < needed * TOO_WIDE.times || watched < needed + TOO_WIDE.more) return undefined;
  const [widest] = paths.toSorted((a, b) => tree.matches(b).files - tree.matches(a).files);
  return {
    code: 'paths-too-wide',
    message: `${label} watches ${watched} files where ${needed} would do. The widest path is /${widest}.`,
  };
}

function filesIn(tree: SnapshotFiles, items: string[]): number {
  return outermost(items).reduce((sum, item) => sum + tree.matches(item).files, 0);
}

/** Finds inputs that the ignore patterns would keep from counting as a change. */
export function checkIgnored(patterns: string[], { label, readings }: CheckedSource): Finding[] {
  const { read, possible, future } = ignored(readings, patterns);
  const [code, what, sample] =
    read.total > 0
      ? (['ignored-file-read', `reads ${listed(read)}`, read] as const)
      : possible.total > 0
        ? (['ignored-file-may-be-read', `may read ${listed(possible)}`, possible] as const)
        : (['ignored-file-may-be-read', `would read a new file such as ${future.files[0]}`, future] as const);
  if (sample.total === 0) return [];
  const message = `${label} ${what}, which the ignore patterns hide. A change there would not be deployed.`;
  const awaited = future.files.filter((file) => !readings.some(({ madeUp }) => madeUp.has(file)));
  const named = [...read.files, ...possible.files, ...awaited];
  const exceptions = exceptionsFor(patterns, named.slice(0, EXCEPTIONS_SHOWN)).join(';');
  const fix = exceptions
    ? `Narrow the patterns, or add an exception to ${ANNOTATIONS.ignore}, such as "${exceptions}".`
    : 'Narrow the patterns.';
  return [{ ...finding(code, message, fix), files: sample.files }];
}

function listed({ files, total }: Sample): string {
  return someOf(files, total);
}

/** What takes the place of the checks of the paths annotation, for a source with `auto`. */
export function checkAuto(config: AppConfig, source: CheckedSource): Finding[] {
  const { index, tree, paths, gaps } = source;
  const repo = config.sources[index]?.repo;
  if (!tree || repo === undefined) return [];
  const isTooLarge = config.renderSpec?.sources.length === 0;
  const doubt = doubtOf(gaps, repo);
  if (!doubt && !isTooLarge) return checkNarrow(source, config.mode);
  const whole =
    isTooLarge ||
    gaps.some(needsWholeRepository) ||
    paths.includes('') ||
    paths.every((item) => tree.matches(item).files === 0);
  const { message, fix } = problemFinding(
    fallbackProblem({ cause: doubt && !isTooLarge ? fallbackCause(doubt) : TOO_LARGE, whole }),
  );
  return [finding(whole ? 'auto-watches-everything' : 'auto-falls-back', message, fix)];
}

function checkNarrow({ label, readings, covering }: CheckedSource, mode: Mode): Finding[] {
  const { read } = leftOut(readings, covering);
  if (read.total === 0) return [];
  const harm =
    mode === 'refresh'
      ? "A change there is compared, but Argo CD's auto-sync goes by the annotation and passes it over."
      : 'pathgate deploys a change there, but a sync or a rollback by hand can use old manifests.';
  const message = `${label} reads ${someOf(read.files, read.total)}, which ${ANNOTATIONS.paths} leaves out. ${harm}`;
  return [{ ...finding('annotation-too-narrow', message, 'Remove that annotation.'), files: read.files }];
}
