import { ANNOTATIONS } from '../../argocd/annotations.js';
import { memoize } from '../../common/collections.js';
import { LIMITS } from '../../common/limits.js';
import { leavesRepository } from '../../git/objects.js';
import { ignoreMatcher } from '../../watch/ignore.js';
import type { Certainty, Reading } from '../../watch/inputs/reading.js';
import { isWithin, joinPath, outermost, parentOf } from '../../watch/inputs/repo-path.js';
import { isPattern, mayMatchBelow, pathMatches } from '../../watch/paths.js';
import type { CheckedSource } from './sources.js';

export interface Proposal {
  /** Relative to the repository's root. */
  items: string[];
  /** The annotation's value. */
  value: string;
  /** Every input is known, so nothing else needs watching. */
  isComplete: boolean;
}

/** The narrowest annotation that covers what the sources read. */
export function propose(sources: CheckedSource[]): Proposal {
  const readings = sources.flatMap((source) => source.readings);
  const needed = readings.flatMap((reading) => reading.watch);
  const unsure = sources.filter((source) => !isFullyKnown(source));
  const kept = unsure.flatMap((source) => worthKeeping(source, sources));
  // A relative item applies to every source, so it is safe only where there is one.
  const [only] = sources.length === 1 ? sources : [];
  const ownDir = only?.path === undefined ? undefined : joinPath('', only.path);

  let items = outermost([...needed, ...kept].filter((item) => !leavesRepository(item)).map(expressible));
  // A pattern does not cover the files in a directory that it matches, so it may replace only a file yet to be made.
  const patterns = items.filter(isPattern);
  const awaited = new Set(
    patterns[0]
      ? readings.flatMap(({ inputs }) => [...inputs.keys()].filter((file) => inputs.get(file) === 'future'))
      : [],
  );
  // Past the limit, items give way to their directories anyway.
  const few = patterns.slice(0, LIMITS.annotationItems);
  items = items.filter((item) => !(awaited.has(item) && few.some((one) => one !== item && pathMatches(one, item))));
  while (items.length > LIMITS.annotationItems || spell(items, ownDir).length > LIMITS.annotationLength) {
    items = outermost(withDeepestRaised(items));
  }
  return { items, value: spell(items, ownDir), isComplete: unsure.length === 0 };
}

function isFullyKnown({ tree, findings }: CheckedSource): boolean {
  return (
    tree !== undefined && !findings.some(({ severity, code }) => severity === 'error' || code === 'inputs-unknown')
  );
}

/** Where inputs are unknown, what the user wrote may be right. */
function worthKeeping(source: CheckedSource, all: CheckedSource[]): string[] {
  const items = source.paths.map((item) => item.replace(/\/?[^/]*\*\*.*/s, '')).filter((item) => item !== '');
  if (source.tree) return items.filter((item) => source.tree?.matches(item).files);
  return items.filter((item) => !all.some((other) => other.tree?.matches(item).files));
}

/** The annotation has no way to write a semicolon, or a space at the end of an item. */
function expressible(item: string): string {
  const names = item.split('/');
  const first = names.findIndex((name) => name.includes(';'));
  const kept = names.slice(0, first === -1 ? LIMITS.treeDepth : Math.min(first, LIMITS.treeDepth));
  return kept.slice(0, kept.findLastIndex((name) => !/\p{White_Space}$/u.test(name)) + 1).join('/');
}

function withDeepestRaised(items: string[]): string[] {
  const depthOf = (item: string): number => item.split('/').length;
  const deepest = items.reduce((most, item) => Math.max(most, depthOf(item)), 0);
  return items.map((item) => (depthOf(item) === deepest ? parentOf(item) : item));
}

function spell(items: string[], ownDir: string | undefined): string {
  const others = items.filter((item) => item !== ownDir).map((item) => `/${item}`);
  return (others.length < items.length ? ['.', ...others] : others).join(';');
}

/** A line for the `annotations` of a manifest. A JSON string is YAML too, once the characters YAML forbids are escaped. */
export function annotationLine(value: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${ANNOTATIONS.paths}: ${JSON.stringify(value).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped)}`;
}

/** Some files, and how many there are in all. */
export interface Sample {
  files: string[];
  total: number;
}

export type Selection = Record<Certainty, Sample>;

const FILES_KEPT = 50;

// The answer for a shared base is worked out once, whatever the number of Applications that read it.
const answers = new WeakMap<Reading, Map<string, Selection>>();

/** The inputs that none of the items matches. */
export function leftOut(readings: Reading[], items: string[]): Selection {
  return merge(
    readings.flatMap((reading) => {
      if (reading.inputs.size === 0 || items.some((item) => isWithin(item, reading.root))) return [];
      const near = items.filter((item) => mayMatchBelow(item, reading.root) || pathMatches(item, reading.root));
      return select(reading, `paths\0${near.join('\0')}`, (file) => !near.some((item) => pathMatches(item, file)));
    }),
  );
}

/** The inputs that the patterns ignore. */
export function ignored(readings: Reading[], patterns: string[]): Selection {
  if (patterns.length === 0) return merge([]);
  const key = `ignore\0${patterns.join('\0')}`;
  const isIgnored = matcherFor(key, patterns);
  return merge(readings.map((reading) => select(reading, key, isIgnored)));
}

let lastMatcher: { key: string; matches: (file: string) => boolean } | undefined;

/** Compiling is slow, and a fleet mostly has one set of patterns. */
function matcherFor(key: string, patterns: string[]): (file: string) => boolean {
  if (lastMatcher?.key !== key) lastMatcher = { key, matches: ignoreMatcher(patterns) };
  return lastMatcher.matches;
}

function select(reading: Reading, key: string, isSelected: (file: string) => boolean): Selection {
  const known = memoize(answers, reading, () => new Map<string, Selection>());
  return memoize(known, key, () => {
    const selection = merge([]);
    for (const [file, certainty] of reading.inputs) {
      if (isSelected(file) && ++selection[certainty].total <= FILES_KEPT) selection[certainty].files.push(file);
    }
    return selection;
  });
}

function merge(selections: Selection[]): Selection {
  const of = (certainty: Certainty): Sample => {
    const samples = selections.map((selection) => selection[certainty]);
    const listed = new Set(samples.flatMap((sample) => sample.files));
    const unlisted = samples.reduce((sum, sample) => sum + sample.total - sample.files.length, 0);
    return { files: [...listed].slice(0, FILES_KEPT), total: listed.size + unlisted };
  };
  return { read: of('read'), possible: of('possible'), future: of('future') };
}
