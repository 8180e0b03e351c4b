import { ANNOTATIONS } from '../../argocd/annotations.js';
import { memoize } from '../../common/collections.js';
import type { Problem } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { fieldsOf, metadataOf } from '../../common/values.js';

export type Severity = 'error' | 'warning' | 'info';

/** Error: a change is lost, or an Application is not served. Warning: waste or doubt. Info: it cannot be checked. */
export const SEVERITIES = {
  'input-left-out': 'error',
  'source-unwatched': 'error',
  'missing-slash': 'error',
  'ignored-file-read': 'error',
  'input-missing': 'error',
  'input-unreadable': 'error',
  'input-cycle': 'error',
  'input-outside-repository': 'error',
  'source-unreadable': 'error',
  'file-unreadable': 'error',
  'applicationset-invalid': 'error',
  'rollout-invalid': 'error',
  'rollout-overlap': 'error',
  'guard-missing': 'warning',
  'no-paths': 'warning',
  'auto-watches-everything': 'warning',
  'annotation-too-narrow': 'warning',
  'paths-too-wide': 'warning',
  'path-matches-nothing': 'warning',
  'nothing-to-watch': 'warning',
  'double-star': 'warning',
  'glob-on-directories': 'warning',
  'possible-input-left-out': 'warning',
  'ignored-file-may-be-read': 'warning',
  'duplicate-name': 'warning',
  'rollout-not-applied': 'warning',
  'near-miss-object': 'warning',
  'near-miss-annotation': 'warning',
  'near-miss-field': 'warning',
  'repeated-key': 'warning',
  'template-not-rendered': 'warning',
  'file-skipped': 'warning',
  'unknown-waiver': 'warning',
  'applicationset-not-expanded': 'warning',
  'inputs-unknown': 'info',
  'auto-falls-back': 'info',
  'remote-input': 'info',
  'source-not-checked': 'info',
  'object-not-checked': 'info',
  'source-not-served': 'info',
} as const satisfies Record<string, Severity>;

export type Code = keyof typeof SEVERITIES;

/** Where an object was read, if it came from a file. */
export interface FileLine {
  file?: string;
  line?: number;
}

/** What a check says. */
export interface Finding extends Problem {
  severity: Severity;
  /** The value to give `manifest-generate-paths`, where that is the cure. */
  annotation?: string;
  /** The first of the files concerned. */
  files?: string[];
}

/** A finding, with what it is about and where that is written. */
export interface ReportedFinding extends Finding, FileLine {
  /** `namespace/name` of the Application, ApplicationSet or rollout; for a file or a document that is not read, the file. */
  app: string;
  /** For a finding about generated Applications: their ApplicationSet, and the message for each. */
  applicationSet?: string;
  applications?: { app: string; message: string }[];
}

export function finding(code: Code, message: string, fix: string): Finding {
  return { severity: SEVERITIES[code], code, message: shortened(message), fix };
}

const LONGEST_TEXT = 1000;

/** Names and chains of files can be of any length. A message's two ends say most. */
function shortened(text: string): string {
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT - 203)} … ${text.slice(-200)}` : text;
}

const MOST_OF_A_CODE = 10;

/** One object's findings, of which there can be thousands. The last of a code that is kept counts the rest. */
export function firstOfEach<Found extends Finding>(findings: Found[]): Found[] {
  const byCode = new Map<string, Found[]>();
  for (const found of findings) memoize(byCode, found.code, (): Found[] => []).push(found);
  return [...byCode.values()].flatMap((alike) => {
    const more = alike.splice(MOST_OF_A_CODE).length;
    const rest = more > 0 ? ` It has ${more.toLocaleString('en-US')} more of this kind.` : '';
    return alike.map((one, at) => (at === MOST_OF_A_CODE - 1 ? { ...one, message: one.message + rest } : one));
  });
}

/** Why an Application is not served is an error, under the problem's own code. */
export function problemFinding({ code, message, fix }: Problem): Finding {
  return { severity: 'error', code, message: shortened(asSentence(message)), fix: asSentence(fix) };
}

/** Only a plain first word gets a capital; a name such as `pathgate/mode` stays as it is. */
function asSentence(text: string): string {
  return `${text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;
}

const RANKS: Record<Severity, number> = { error: 0, warning: 1, info: 2 };

/** The gravest first, then by code and by Application. */
export function inOrder(findings: ReportedFinding[]): ReportedFinding[] {
  const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
  return findings.toSorted(
    (a, b) => RANKS[a.severity] - RANKS[b.severity] || compare(a.code, b.code) || compare(a.app, b.app),
  );
}

const NAMES_SHOWN = 3;

/** `a, b, c and 4 more`. */
export function someOf(names: readonly string[], total = names.length): string {
  const shown = names.slice(0, NAMES_SHOWN);
  return total > shown.length ? `${shown.join(', ')} and ${total - shown.length} more` : shown.join(', ');
}

/** The problems that doctor reports under their own codes. */
export const PROBLEM_CODES = [
  'malformed-application',
  'no-source',
  'over-limit',
  'unknown-mode',
  'invalid-ignore',
  'still-pinned',
  'auto-sync-off',
  'owner-ignores-pin',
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
    .map((word) =>
      finding(
        'unknown-waiver',
        `${ANNOTATIONS.waive} names "${clipped(word)}", which is not the code of a finding.`,
        'List only codes as doctor prints them, and put any reason in a comment.',
      ),
    );
}

/** The codes that a person has accepted for one Application. People separate them in every way. */
function waivedCodes(annotations: Record<string, unknown> | undefined): string[] {
  const text = annotations?.[ANNOTATIONS.waive];
  return typeof text === 'string' ? (text.toLowerCase().match(/[^\s,;[\]"']+/g) ?? []) : [];
}
