import type { Certainty, Reading } from '../core/inputs/reading.js';
import { isWithin } from '../core/inputs/repo-path.js';
import { memoize } from '../core/util/memoize.js';
import { ignoreMatcher } from '../core/watch/ignore.js';
import { mayMatchBelow, pathMatches } from '../core/watch/paths.js';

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

export function countOf({ read, possible, future }: Selection): number {
  return read.total + possible.total + future.total;
}
