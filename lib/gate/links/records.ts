// What each function last found, and which links are broken by that. All of it is pure.

import { z } from 'zod';
import { sentence } from '../../common/text.js';
import { storedObject } from '../../common/values.js';
import { type Link, merged, type Proof, proofSchema } from './link.js';

const MINUTE = 60_000;
/** Both are a little short, so that the sweep of that minute finds the proofs due. */
const REST_MS = { broken: MINUTE - 10_000, whole: 15 * MINUTE - 10_000 };
/** A request can wait behind a long queue. */
const ANSWER_MS = 10 * MINUTE;
/** They are copied into the Guard, which is one small object. */
export const MOST_BROKEN = 20;

export const linkRecordSchema = storedObject({
  v: z.literal(1),
  /** When its proofs began. */
  at: z.number(),
  broken: z.array(proofSchema),
  /** Only the sweep's has it: each other function, and when that was first asked for its latest proofs. */
  asked: z.record(z.string(), z.number()).optional(),
});

export type LinkRecord = z.infer<typeof linkRecordSchema>;

/** By the function's name. */
export type LinkRecords = Map<string, LinkRecord>;

/** `notBefore` is when the sweep's process started, as it does with each new release or setting. */
export function isDue(record: LinkRecord | undefined, notBefore: number, now: number): boolean {
  return !record || record.at < notBefore || now - record.at >= REST_MS[record.broken[0] ? 'broken' : 'whole'];
}

export function isUnanswered(record: LinkRecord | undefined, askedAt: number | undefined): askedAt is number {
  return askedAt !== undefined && (record?.at ?? 0) < askedAt;
}

export function brokenLinks(records: LinkRecords, now: number): Link[] {
  const asked = records.get('sweep')?.asked;
  // A function that the stack no longer has leaves its record behind.
  const names = asked ? ['sweep', ...Object.keys(asked)] : [...records.keys()];
  const proofsOf = (name: string): Proof[] => {
    const [record, askedAt] = [records.get(name), asked?.[name]];
    const isSilent = isUnanswered(record, askedAt) && now - askedAt > ANSWER_MS;
    return isSilent ? [SILENT] : (record?.broken.slice(0, MOST_BROKEN) ?? []);
  };
  return merged(names.map((name) => [name, proofsOf(name)])).slice(0, MOST_BROKEN);
}

const SILENT: Proof = {
  link: 'functions',
  outcome: 'broken',
  message: `the sweep has asked for its proofs for over ${ANSWER_MS / MINUTE} minutes, and none were stored`,
  fix: 'run "pathgate check", which asks it directly',
};

/** For `status`. */
export function linkSentences({ link, where, message, fix }: Link): string {
  return `The link ${link} is broken in ${where.join(', ')}. ${sentence(message)}${fix ? ` ${sentence(fix)}` : ''}`;
}
