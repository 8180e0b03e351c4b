// A fingerprint: a digest of the watched files' object ids at one commit. No file is opened for it.

import { createHash } from 'node:crypto';
import { memoize } from '../common/collections.js';
import { LIMITS } from '../common/limits.js';
import { digest } from '../common/values.js';
import { ignoreMatcher } from './ignore.js';
import { childOf, parentOf } from './inputs/repo-path.js';
import { kindOfMode } from './inputs/snapshot.js';
import { matchesAt } from './trees/matches.js';
import type { Trees } from './trees/trees.js';
import {
  budget,
  checkDepth,
  ENTRIES_BETWEEN_PAUSES,
  type Place,
  pauses,
  rootOf,
  type Spend,
  type Summary,
} from './trees/walk.js';

/** Which files of a repository count for a source. */
export interface Watch {
  paths: string[];
  ignore: string[];
  /** Paths that match no file are then no mistake. */
  optional?: true;
}

export interface Fingerprint {
  digest: string;
  /** The paths match no file, so this is the fingerprint of the whole repository. */
  ungated: boolean;
}

/** A watched file, or a wholly watched directory, whose object id stands for all that is in it. */
export type Watched = [path: string, mode: string, sha: string];

/** Entries that are consecutive in path order, in the form that `WatchedDigest` takes. */
function runOf(watched: Watched[]): string {
  return JSON.stringify(watched).slice(1, -1);
}

/**
 * The `digest` of all that is watched, sorted by path, without holding that list. It is stored, so it must not change.
 */
class WatchedDigest {
  readonly #hash = createHash('sha256').update('[');
  #separator = '';

  add(run: string): void {
    if (run === '') return;
    this.#hash.update(this.#separator + run);
    this.#separator = ',';
  }

  end(): string {
    return this.#hash.update(']').digest('hex').slice(0, 32);
  }
}

/** Hashing this much takes about as long as looking at one entry. */
const CHARACTERS_AN_ENTRY = 500;

/** For one run, in which many whose paths match nothing ask at once. */
const wholeDigests = new WeakMap<Trees, Map<string, Promise<string | undefined>>>();

/** `ahead` suits a commit that many Applications will be read at. */
export async function fingerprintAt(trees: Trees, commit: string, watch: Watch, ahead: boolean): Promise<Fingerprint> {
  const matches = await matchesAt(trees, commit, watch.paths, ahead);
  const own = await (matches[0]?.path === ''
    ? wholeDigest(trees, commit, watch.ignore)
    : digestOf(trees, matches, watch.ignore));
  if (own !== undefined) return { digest: own, ungated: false };
  if (watch.optional && !(await leadsThroughSymlink(trees, commit, watch.paths)))
    return { digest: digest([]), ungated: false };
  return { digest: `all:${(await wholeDigest(trees, commit, watch.ignore)) ?? digest([])}`, ungated: true };
}

/** A path matches nothing behind a symlink, although a file may be read there. */
async function leadsThroughSymlink(trees: Trees, commit: string, paths: string[]): Promise<boolean> {
  const directories = new Set(paths.map(parentOf));
  for (const dir of directories) {
    if (dir === '') continue;
    directories.add(parentOf(dir));
    const matches = await matchesAt(trees, commit, [dir], false);
    if (matches.some(({ node }) => kindOfMode(node.mode) === 'symlink')) return true;
  }
  return false;
}

function wholeDigest(trees: Trees, commit: string, ignore: string[]): Promise<string | undefined> {
  const key = `${trees.repo} ${commit} ${digest(ignore)}`;
  const underWay = memoize(wholeDigests, trees, () => new Map<string, Promise<string | undefined>>());
  return memoize(underWay, key, async () => {
    const { digests } = trees.caches;
    const known = digests.get(key);
    if (known) return known;
    const all = ignore.length > 0 ? [rootOf(commit)] : await entriesOf(trees, rootOf(commit));
    const found = await digestOf(trees, all, ignore);
    digests.set(key, found);
    return found;
  });
}

/**
 * Undefined if they hold no file. With patterns to ignore, a directory stands for nothing: each of its files counts.
 */
async function digestOf(trees: Trees, places: Place[], ignore: string[]): Promise<string | undefined> {
  if (places.length === 0) return undefined;
  const hash = new WatchedDigest();
  if (ignore.length === 0) {
    hash.add(runOf(places.toSorted((a, b) => (a.path < b.path ? -1 : 1)).map(watchedOf)));
    return hash.end();
  }
  const [spend, spendCounting, pause] = [budget(), budget(), pauses()];
  for (const place of places) await spend(await entriesUnder(trees, place, spendCounting), '');

  const [patterns, isIgnored] = [digest(ignore), ignoreMatcher(ignore)];
  async function summarize(entries: Place[]): Promise<Summary> {
    const parts: Summary['parts'] = [];
    let run: Watched[] = [];
    for (const [index, place] of inPathOrder(entries).entries()) {
      const isDirectory = place.node.type === 'tree';
      if (!isDirectory && !isIgnored(place.path)) run.push(watchedOf(place));
      const mustPause = (index + 1) % ENTRIES_BETWEEN_PAUSES === 0;
      if (run.length > 0 && (isDirectory || mustPause || index === entries.length - 1)) {
        parts.push(runOf(run));
        run = [];
      }
      if (isDirectory) parts.push(place);
      if (mustPause) await pause(ENTRIES_BETWEEN_PAUSES);
    }
    await pause(entries.length);
    return { parts, hasFiles: entries.some(({ node }) => node.type !== 'tree') };
  }

  async function summaryOf(place: Place): Promise<Summary> {
    checkDepth(place.path);
    const key = `${trees.repo} ${patterns} ${place.node.sha} ${place.path}`;
    const known = trees.caches.summaries.get(key);
    if (known) return known;
    const summary = await summarize(await entriesOf(trees, place));
    trees.caches.summaries.set(key, summary);
    return summary;
  }

  let hasFiles = false;
  async function add(summary: Summary): Promise<void> {
    hasFiles ||= summary.hasFiles;
    for (const part of summary.parts) {
      if (typeof part === 'string') hash.add(part);
      else await add(await summaryOf(part));
      await pause(typeof part === 'string' ? part.length / CHARACTERS_AN_ENTRY : 1);
    }
  }
  await add(await summarize(places));
  return hasFiles ? hash.end() : undefined;
}

/** It stops at the limit. Each tree is counted once, so a refusal costs only the directories that changed. */
async function entriesUnder(trees: Trees, { path, node }: Place, spend: Spend): Promise<number> {
  if (node.type !== 'tree') return 0;
  const key = `${trees.repo} ${node.sha}`;
  const known = trees.caches.counts.get(key);
  if (known !== undefined) return known;
  const directory = await trees.open(node.sha, path, true);
  await spend(directory.size, path);
  let count = directory.size;
  for (const [name, child] of directory) {
    if (child.type === 'tree') count += await entriesUnder(trees, { path: childOf(path, name), node: child }, spend);
    if (count > LIMITS.treeEntries) break;
  }
  trees.caches.counts.set(key, count);
  return count;
}

async function entriesOf(trees: Trees, { path, node }: Place): Promise<Place[]> {
  const directory = await trees.open(node.sha, path, true);
  return [...directory].map(([name, child]) => ({ path: childOf(path, name), node: child }));
}

/** So that the files under a directory come where their own paths would put them. */
function inPathOrder(places: Place[]): Place[] {
  const keyOf = ({ path, node }: Place): string => (node.type === 'tree' ? `${path}/` : path);
  return places.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

function watchedOf({ path, node }: Place): Watched {
  return [path, node.type === 'tree' ? 'tree' : node.mode, node.sha];
}
