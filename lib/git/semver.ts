// Version constraints with the meaning that Masterminds/semver 3.4 gives them in Argo CD. npm's semver differs in
// commas, `!=`, partial tags, pre-releases and several uses of zero.

import { firstWhere } from '../common/collections.js';

export interface VersionParts {
  numbers: bigint[];
  prerelease: string[];
  /** What follows a `+`. It has no part in the order. */
  metadata: string;
}

interface Term {
  operator: string;
  version: VersionParts;
  /** How many numbers stand before the first wildcard or the end: 2 for `1.4` and for `1.4.x`. */
  given: number;
}

/** Any one alternative must hold, with all of its terms. */
type Constraint = Term[][];

interface Tagged {
  tag: string;
  version: VersionParts;
}

/** The tags that are versions, highest first. */
export interface Ranking {
  all: Tagged[];
  releases: Tagged[];
}

const OPEN_ABOVE = ['>', '>=', '=>', '!='];
export const MAX_LENGTH = 512;
const MAX_NUMBER = 2n ** 64n - 1n;
const SPACE = String.raw`[ \t\n\f\r]`;
const LABELS = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
// Go's pattern takes `|` for a digit, so a range straight after `||` takes in what stands before it.
const PARTIAL = String.raw`v?[\dxX*|]+(?:\.[\dxX*|]+){0,2}(?:-${LABELS})?(?:\+${LABELS})?`;
const VERSION = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})(?:-(${LABELS}))?(?:\+(${LABELS}))?$`);
const HYPHEN_RANGE = new RegExp(`${SPACE}*(${PARTIAL})${SPACE}+-${SPACE}+(${PARTIAL})${SPACE}*`, 'g');
const TERM = new RegExp(
  `(^${SPACE}*|${SPACE}*,${SPACE}*|${SPACE}+)(?:(!=|[<>]=?|=[<>]?|~>?|\\^)${SPACE}*)?(${PARTIAL})`,
  'gy',
);
const BLANK = new RegExp(`^${SPACE}*$`);

/** Whether Argo CD would range over tags for this revision. A plain version, such as `1.2`, is only a name. */
export function isConstraint(text: string): boolean {
  return parseVersion(text) === undefined && parseConstraint(text) !== undefined;
}

export function isVersion(text: string): boolean {
  return parseVersion(text) !== undefined;
}

/** Undefined if `constraint` is not one. */
export function satisfies(constraint: string, version: VersionParts): boolean | undefined {
  return parseConstraint(constraint)?.some(
    (terms) =>
      (version.prerelease.length === 0 || takesPrereleases(terms)) && terms.every((term) => holds(term, version)),
  );
}

/** A pre-release is considered only by an alternative that names one. */
function takesPrereleases(terms: Term[]): boolean {
  return terms.some(({ version }) => version.prerelease.length > 0);
}

/** Of tags that are the same version, such as `1.0` and `v1.0.0`, the first wins. */
export function highestMatch(constraint: string, tags: string[]): string | undefined {
  return highestOf(constraint, rankingOf(tags));
}

export function rankingOf(tags: string[]): Ranking {
  const all = tags
    .flatMap((tag) => {
      const version = parseVersion(tag);
      return version ? { tag, version } : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version));
  return { all, releases: all.filter(({ version }) => version.prerelease.length === 0) };
}

export function highestOf(constraint: string, ranking: Ranking): string | undefined {
  const matches = (parseConstraint(constraint) ?? []).flatMap((terms) => highestWith(terms, ranking) ?? []);
  return matches.sort((a, b) => compareVersions(b.version, a.version))[0]?.tag;
}

function highestWith(terms: Term[], { all, releases }: Ranking): Tagged | undefined {
  const ranked = takesPrereleases(terms) ? all : releases;
  const start = firstWhere(ranked, ({ version }) => !terms.some((term) => isAbove(term, version)));
  for (let at = start; at < ranked.length; at++) {
    const tagged = ranked[at] as Tagged;
    const unmet = terms.filter((term) => !holds(term, tagged.version));
    if (unmet.length === 0) return tagged;
    // A version that fails, but is neither too high nor excluded by `!=`, is too low. So are all after it.
    if (unmet.some(({ operator }) => operator !== '!=')) break;
  }
  return undefined;
}

/** Whether neither this version nor any higher one can meet the term. */
function isAbove(term: Term, version: VersionParts): boolean {
  return !OPEN_ABOVE.includes(term.operator) && compareVersions(version, term.version) >= 0 && !holds(term, version);
}

export function parseVersion(text: string): VersionParts | undefined {
  const [, core, labels, metadata = ''] = (text.length <= MAX_LENGTH && VERSION.exec(text)) || [];
  if (core === undefined) return undefined;
  const numbers = `${core}.0.0`.split('.', 3).map(BigInt);
  const prerelease = labels?.split('.') ?? [];
  if (numbers.some((number) => number > MAX_NUMBER) || prerelease.some((label) => /^0\d+$/.test(label)))
    return undefined;
  return { numbers, prerelease, metadata };
}

function parseConstraint(text: string): Constraint | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const alternatives = text.replace(HYPHEN_RANGE, '>= $1, <= $2 ').split('||').map(parseTerms);
  return alternatives.every((terms) => terms !== undefined) ? alternatives : undefined;
}

function parseTerms(text: string): Term[] | undefined {
  const terms: Term[] = [];
  let read = 0;
  for (const [whole, separator = '', operator = '=', partial = ''] of text.matchAll(TERM)) {
    const term = parseTerm(operator, partial);
    if (!term || (read === 0 && separator.includes(','))) return undefined;
    terms.push(term);
    read += whole.length;
  }
  return terms.length > 0 && BLANK.test(text.slice(read)) ? terms : undefined;
}

function parseTerm(operator: string, partial: string): Term | undefined {
  const [, core = '', suffix = ''] = /^v?([^+-]+)(.*)$/.exec(partial) ?? [];
  const parts = core.split('.');
  const wildcard = parts.findIndex((part) => /^[xX*]$/.test(part));
  const given = wildcard === -1 ? parts.length : wildcard;
  const version = parseVersion(`${parts.slice(0, given).join('.') || '0'}${suffix}`);
  return version && { operator, version, given };
}

function holds({ operator, version: bound, given }: Term, version: VersionParts): boolean {
  const order = compareVersions(version, bound);
  const orderOfFirst = (count: number): number => compareNumbers(version, bound, count);
  const isPartial = given === 1 || given === 2;
  const firstNonZero = bound.numbers.findIndex((number) => number > 0n);
  switch (operator) {
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '>':
      return (isPartial ? orderOfFirst(given) : order) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? order : orderOfFirst(given === 1 ? 1 : 2)) <= 0;
    case '!=':
      if (!isPartial) return order !== 0;
      return orderOfFirst(given) !== 0 || (given === 2 && comparePrereleases(version, bound) !== 0);
    case '^':
      return order >= 0 && orderOfFirst(firstNonZero === -1 ? given || 3 : firstNonZero + 1) === 0;
    default:
      if (operator === '=' && given === 3) return order === 0;
      // `*` and `~0.0.0` have no upper bound.
      return order >= 0 && ((firstNonZero === -1 && !isPartial) || orderOfFirst(Math.min(given, 2)) === 0);
  }
}

export function compareVersions(a: VersionParts, b: VersionParts): number {
  return compareNumbers(a, b, 3) || comparePrereleases(a, b);
}

function compareNumbers(a: VersionParts, b: VersionParts, count: number): number {
  for (let at = 0; at < count; at++) {
    const order = compareValues(a.numbers[at] ?? 0n, b.numbers[at] ?? 0n);
    if (order !== 0) return order;
  }
  return 0;
}

function comparePrereleases({ prerelease: a }: VersionParts, { prerelease: b }: VersionParts): number {
  if (a.length === 0 || b.length === 0) return b.length - a.length;
  for (const [at, label] of a.entries()) {
    const other = b[at];
    if (other === undefined) break;
    if (label !== other) return compareLabels(label, other);
  }
  return a.length - b.length;
}

function compareLabels(a: string, b: string): number {
  if (isNumber(a) !== isNumber(b)) return isNumber(a) ? -1 : 1;
  return isNumber(a) ? compareValues(BigInt(a), BigInt(b)) : compareValues(a, b);
}

function isNumber(label: string): boolean {
  return /^\d+$/.test(label) && BigInt(label) <= MAX_NUMBER;
}

function compareValues<Value extends bigint | string>(a: Value, b: Value): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}
