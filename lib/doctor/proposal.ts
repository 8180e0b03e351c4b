import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { joinPath, leavesRepository, outermost, parentOf } from '../core/inputs/repo-path.js';
import { LIMITS } from '../core/limits.js';
import { isPattern, pathMatches } from '../core/watch/paths.js';
import type { CheckedSource } from './checked-source.js';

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
  // Only a file that is yet to be made is left to a pattern, which would not cover a directory's files.
  const patterns = items.filter(isPattern);
  const isAwaited = (item: string): boolean => readings.some(({ inputs }) => inputs.get(item) === 'future');
  items = items.filter((item) => !(patterns.some((one) => one !== item && pathMatches(one, item)) && isAwaited(item)));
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
  return /;|\p{White_Space}$/u.test(item) ? expressible(parentOf(item)) : item;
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
