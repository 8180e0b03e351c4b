import { memoize } from '../common/collections.js';
import { LimitError, NotFoundError, UnavailableError } from '../common/errors.js';
import { digest } from '../common/values.js';
import { changedFiles } from './changes.js';
import type { Watch } from './fingerprint.js';
import { ignoreMatcher } from './ignore.js';
import { type Found, findInputs } from './inputs/application.js';
import { Budget } from './inputs/budget.js';
import { chainsIn, consultedPaths, doubtOf, fallbackCause, knownPaths, TOO_LARGE } from './inputs/fallback.js';
import { FileTree } from './inputs/file-tree.js';
import { WITHOUT_COMMENTS } from './inputs/harmless-edits.js';
import { bothUses, type Reading, type Use } from './inputs/reading.js';
import type { RenderSpec } from './inputs/render-spec.js';
import type { RepositoryInputs } from './inputs/repository-inputs.js';
import { kindOfMode } from './inputs/snapshot.js';
import { fallBack, type Seen, type SourceWatch } from './source-watch.js';
import type { CommitFiles } from './trees/files.js';
import type { Trees } from './trees/trees.js';

// What an `auto` source watches: the files that it reads at each commit, by their object ids. Only where those differ
// are files opened, to see whether the edit can reach the output.

/** What all sources share at one commit. */
export interface AtCommit {
  inputs: RepositoryInputs<CommitFiles>;
  /** By reading, and then by ignore patterns. */
  parts: Map<Reading, Map<string, Promise<Part>>>;
}

/** The inputs of one reading that exist and are not ignored. */
interface Part {
  files: Input[];
  digest: string;
  names: string;
}

interface Input {
  path: string;
  /** Whether a file is executable makes no difference to the tools. */
  kind: string;
  sha: string;
  use: Use;
}

export interface InferredSource {
  repo: string;
  renderSpec: RenderSpec;
  index: number;
  /** The sources that are at the same commit, this one among them. */
  together: number[];
  plugins: number[];
  declared: Watch;
}

interface Inference extends Seen {
  found?: Found;
  files: CommitFiles;
  parts: Part[];
  /** What stands in for the files, where those are not all known. */
  watch?: Watch;
}

const COMPARED_AT_ONCE = 8;

export function inferredWatch(
  trees: Trees,
  open: (commit: string, ahead: boolean) => Promise<AtCommit>,
  source: InferredSource,
): SourceWatch {
  const inferences = new Map<string, Promise<Inference>>();
  const harmless = new Set<string>();
  const at = (commit: string, ahead = false): Promise<Inference> =>
    memoize(inferences, commit, async () => infer(trees, commit, await open(commit, ahead), source));

  async function isHarmless(sides: FileTree[], { path, use }: Input, key: string): Promise<boolean> {
    if (use === 'text') return false;
    const [old, present] = await Promise.all(
      sides.map((tree) =>
        tree.parsed(path, WITHOUT_COMMENTS[use]).catch((error: unknown) => {
          if (error instanceof LimitError) return null;
          throw error;
        }),
      ),
    );
    const isSame = old !== null && old === present;
    if (isSame) harmless.add(`${key} ${path}`);
    return isSame;
  }

  return {
    at,
    async rendersAlike(from, to) {
      const [before, after] = await Promise.all([at(from), at(to)]);
      if (before.digest === after.digest) return true;
      const edits = editsBetween(before, after);
      if ([before, after].some(countsEveryByte) || edits.some(({ use }) => use === 'text')) return false;
      const sides = [before, after].map(({ files }) => new FileTree(files, 'gate', new Budget()));
      for (let start = 0; start < edits.length; start += COMPARED_AT_ONCE) {
        const some = edits.slice(start, start + COMPARED_AT_ONCE);
        const verdicts = await Promise.all(some.map((edit) => isHarmless(sides, edit, `${from} ${to}`)));
        if (verdicts.includes(false)) return false;
      }
      return true;
    },
    async changes(from, to) {
      const [before, after] = await Promise.all([at(from), at(to)]);
      const paths = [before, after].flatMap(({ watch }) => watch?.paths ?? []);
      const watched = paths.length > 0 ? await changedFiles(trees, from, to, { ...source.declared, paths }, false) : [];
      const edits = before.watch && after.watch ? [] : editsBetween(before, after).map(({ path }) => path);
      return [...new Set([...watched, ...edits.filter((path) => !harmless.has(`${from} ${to} ${path}`))])].sort();
    },
    async chains(commit) {
      const { found, parts } = await at(commit);
      const chains = new Map<string, string[]>();
      const leading = found && chainsIn(found);
      for (const [position, reading] of found?.readings.entries() ?? []) {
        const chain = leading?.get(reading) ?? [];
        for (const { path } of parts[position]?.files ?? []) {
          if (!chains.has(path))
            chains.set(path, path === reading.namedIn ? chain.filter((one) => one !== path) : chain);
        }
      }
      return chains;
    },
  };
}

async function infer(trees: Trees, commit: string, shared: AtCommit, source: InferredSource): Promise<Inference> {
  const { repo, renderSpec, index, together, plugins, declared } = source;
  const { files } = shared.inputs;
  const asked = together.map((one) => ({
    index: one,
    paths: [],
    repository: shared.inputs,
    byPlugin: plugins.includes(one),
  }));
  const all = await findInputs(renderSpec, asked);
  for (const gap of all.flatMap(({ gaps }) => gaps)) {
    // A failed read is never a fingerprint.
    const hasFailed =
      gap.kind === 'read-failed' && (gap.error instanceof UnavailableError || gap.error instanceof NotFoundError);
    if (hasFailed) throw gap.error;
  }
  const found = all.find((one) => one.index === index);
  if (!found)
    return { ...(await fallBack(trees, commit, declared, [], { cause: TOO_LARGE, whole: true })), files, parts: [] };

  const parts = await Promise.all(found.readings.map((reading) => partOf(shared, reading, declared.ignore)));
  const known = { found, files, parts, reads: digest(parts.map(({ names }) => names)) };
  const paths = consultedPaths(found);
  const doubt = doubtOf(found.gaps, repo);
  if (!doubt) return { ...known, digest: `auto:${digest(parts.map((part) => part.digest))}`, ungated: false, paths };
  const wider = await fallBack(trees, commit, declared, knownPaths(found), {
    cause: fallbackCause(doubt),
    whole: false,
  });
  return { ...known, ...wider, paths: wider.fallback.whole ? [''] : [...new Set([...paths, ...wider.watch.paths])] };
}

function partOf({ inputs, parts }: AtCommit, reading: Reading, ignore: string[]): Promise<Part> {
  const byPatterns = memoize(parts, reading, () => new Map<string, Promise<Part>>());
  return memoize(byPatterns, JSON.stringify(ignore), async () => {
    const isIgnored = ignoreMatcher(ignore);
    const files: Input[] = [];
    for (const [path, use] of reading.uses) {
      const node = await inputs.files.nodeAt(path);
      if (node && node.type !== 'tree' && !isIgnored(path))
        files.push({ path, kind: kindOfMode(node.mode), sha: node.sha, use });
    }
    const names = digest([reading.namedIn, files.map(({ path }) => path)]);
    return { files, names, digest: digest(files.map(({ path, kind, sha }) => [path, kind, sha])) };
  });
}

function countsEveryByte({ watch, found }: Inference): boolean {
  return watch !== undefined || found?.readings.some(({ showsComments }) => showsComments) === true;
}

/** The files that differ. One that only one side reads counts as text. */
function editsBetween(before: Inference, after: Inference): Input[] {
  const [old, present] = [inputsOf(before), inputsOf(after)];
  return [...new Map([...old, ...present]).values()].flatMap((input): Input[] => {
    const [a, b] = [old.get(input.path), present.get(input.path)];
    if (!a || !b || a.kind !== b.kind) return [{ ...input, use: 'text' }];
    return a.sha === b.sha ? [] : [{ ...input, use: bothUses(a.use, b.use) }];
  });
}

function inputsOf({ parts }: Inference): Map<string, Input> {
  const inputs = new Map<string, Input>();
  for (const input of parts.flatMap(({ files }) => files)) {
    const other = inputs.get(input.path);
    inputs.set(input.path, other ? { ...input, use: bothUses(other.use, input.use) } : input);
  }
  return inputs;
}
