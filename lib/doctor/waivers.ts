import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { waivedCodes } from '../core/config/waivers.js';
import { fieldsOf, metadataOf } from '../core/inputs/fields.js';
import { clipped } from '../core/util/clipped.js';
import { meantWord } from '../core/util/spelling.js';
import { type Finding, finding, SEVERITIES } from './finding.js';

/** The problems that doctor and enroll report under their own codes. */
const PROBLEM_CODES = [
  'malformed-application',
  'no-source',
  'over-limit',
  'unknown-mode',
  'invalid-ignore',
  'invalid-track',
  'still-pinned',
  'hydrator-unsupported',
  'sync-with-auto-sync',
  'rolling-sync',
  'pin-owned',
  'pin-owned-sources',
  'pin-generated-sources',
  'pin-revision-variable',
  'pin-write-back',
];

const CODES = [...Object.keys(SEVERITIES), ...PROBLEM_CODES];

export interface Sifted<Found> {
  findings: Found[];
  waived: Found[];
}

/**
 * Sets aside the findings that an object's `pathgate/waive` accepts. The object may be malformed.
 * An ApplicationSet's waivers are its own and its template's.
 */
export function siftWaived<Found extends { code: string }>(findings: Found[], object: unknown): Sifted<Found> {
  if (findings.length === 0) return { findings, waived: [] };
  const codes = [object, fieldsOf(fieldsOf(object).spec).template].flatMap((owner) =>
    waivedCodes(fieldsOf(metadataOf(owner).annotations)),
  );
  const isWaived = ({ code }: Found): boolean => codes.includes(code);
  return { findings: findings.filter((found) => !isWaived(found)), waived: findings.filter(isWaived) };
}

/** A warning for each word of `pathgate/waive` that waives nothing, since it is no code. */
export function unknownWaivers(annotations: Record<string, unknown>): Finding[] {
  return [...new Set(waivedCodes(annotations))]
    .filter((word) => !CODES.includes(word))
    .map((word) => {
      const meant = meantWord(word, CODES);
      return finding(
        'unknown-waiver',
        `${ANNOTATIONS.waive} names "${clipped(word)}", which is not the code of a finding.`,
        meant ? `Write ${meant}.` : 'List only codes as doctor prints them, and put any reason in a comment.',
      );
    });
}
