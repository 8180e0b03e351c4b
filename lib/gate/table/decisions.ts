// The decision log: for each change, what caused it, what pathgate wrote, and how it ended.

import { z } from 'zod';
import type { Key, Table } from '../../common/ports.js';
import { storedObject } from '../../common/values.js';
import { driftSchema } from '../../drift/drift.js';
import { shortSha } from '../../git/objects.js';
import { redactedAgain } from '../migrate/reasons.js';
import { decodeBody } from './collection.js';

const OUTCOMES = [
  'synced',
  'nothing to sync',
  'compared',
  'failed to render',
  'failed to sync',
  'superseded',
  'refused',
] as const;

const end = storedObject({
  outcome: z.enum(OUTCOMES),
  at: z.number(),
  message: z.string(),
  fix: z.string().optional(),
}).overwrite((stored) =>
  stored.outcome.startsWith('failed') ? { ...stored, message: redactedAgain(stored.message) } : stored,
);

/** `mode`, `cause` and a write's `kind` are any text, since the log outlasts the release that wrote it. */
export const decisionSchema = z.object({
  v: z.literal(1),
  app: z.string(),
  uid: z.string(),
  mode: z.string(),
  number: z.number(),
  cause: z.string(),
  createdAt: z.number(),
  delivery: z.string().optional(),
  repo: z.string().optional(),
  /** The head at which the change was found, which need not be the commit that made it. */
  commit: z.string().optional(),
  /** The last commit known not to have the change. */
  since: z.string().optional(),
  /** `commit` is the only one after `since`, so it did make the change. */
  sole: z.literal(true).optional(),
  /** It was opened on a delivery's word, before Git was read. */
  announced: z.literal(true).optional(),
  /** Of an earlier release: it only moved a pin off a commit that a force-push had removed. */
  orphaned: z.literal(true).optional(),
  /** The first few changed files, and how many there are. */
  files: z.array(z.string()),
  fileCount: z.number(),
  /** With `auto`: the files that lead to those. */
  through: z.array(storedObject({ file: z.string(), chain: z.array(z.string()) })).optional(),
  /** Argo CD's own diff of the paths annotation is sure to show this change. */
  inAnnotation: z.literal(true).optional(),
  revisions: z.array(z.string().nullable()),
  writes: z.array(storedObject({ at: z.number(), kind: z.string(), detail: z.string() })),
  /** What a dry run would have done. */
  rehearsed: z.string().optional(),
  /** Argo CD's API has shown that it needs a sync. */
  rendersNew: z.literal(true).optional(),
  /** When it began to wait for drift. */
  awaitedAt: z.number().optional(),
  overwritten: driftSchema.optional(),
  /** The hand edits that its sync kept. */
  kept: driftSchema.optional(),
  end: end.optional(),
});

export type Decision = z.infer<typeof decisionSchema>;
export type End = z.infer<typeof end>;
export type Outcome = End['outcome'];

export function isFailure(outcome: Outcome | undefined): boolean {
  return outcome === 'failed to render' || outcome === 'failed to sync' || outcome === 'refused';
}

/** What made the change. Someone may revert it, so a commit is named alone only if it is the one. */
export function commitsOf({ commit, since, sole }: Decision): string | undefined {
  if (!commit) return undefined;
  if (sole) return `commit ${shortSha(commit)}`;
  return since ? `the range ${shortSha(since)}..${shortSha(commit)}` : `the commits up to ${shortSha(commit)}`;
}

type Named = Pick<Decision, 'app' | 'createdAt' | 'number'>;

/** By name and not by UID, so that an Application's log goes on after it is deleted and made again. */
function keyOf({ app, createdAt, number }: Named): Key {
  return { partition: `log#${app}`, sort: `${new Date(createdAt).toISOString()}#${String(number).padStart(9, '0')}` };
}

export interface DecisionLog {
  /** `expiresAt` is in epoch seconds. */
  write(entry: Decision, expiresAt: number, unlessLogged: boolean): Promise<unknown>;
  find(decisions: Named[]): Promise<(Decision | undefined)[]>;
  /** Newest first. */
  recent(app: string, limit: number, now: number): Promise<Decision[]>;
}

export function decisionLog(table: Table): DecisionLog {
  return {
    write: (entry, expiresAt, unlessLogged) =>
      table.put({ ...keyOf(entry), version: 1, body: JSON.stringify(entry), expiresAt }, unlessLogged ? 0 : undefined),
    async find(decisions) {
      const items = await table.getMany(decisions.map(keyOf));
      return items.map((item) => item && decodeBody(item.body, decisionSchema).value);
    },
    async recent(app, limit, now) {
      const items = await table.query(`log#${app}`, { descending: true, limit });
      // DynamoDB goes on returning expired items for days.
      const current = items.filter(({ expiresAt }) => expiresAt === undefined || expiresAt * 1000 > now);
      return current.flatMap(({ body }) => decodeBody(body, decisionSchema).value ?? []);
    },
  };
}
