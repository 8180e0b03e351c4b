// What release 0d87c60 kept only in the table: the pause, the progress of rollouts, and a record for each Application.
// The sweep moves each to where it now belongs. None of it overwrites what the cluster has, so an old copy does no harm.

import pMap from 'p-map';
import { z } from 'zod';
import type { Collection, Table } from '../../common/ports.js';
import { labelSelectorSchema } from '../../common/selector.js';
import { storedObject } from '../../common/values.js';
import { type Guard, type Pause, pauseSchema } from '../guard/settings.js';
import type { KnownSelector, Rollout } from '../rollout/definition.js';
import { type ProgressAccess, readProgress, saveProgress } from '../rollout/progress.js';
import { type Member, stagingSchema } from '../rollout/stages.js';
import { chunkedCodec, collection, jsonCodec, valuesOf } from '../table/collection.js';
import { type Decision, decisionSchema } from '../table/decisions.js';

/** Only the fields that still matter. */
const formerRecordSchema = storedObject({
  uid: z.string(),
  app: z.string(),
  mode: z.string(),
  positions: z.array(storedObject({ revision: z.string().optional() }).nullable()),
  rollouts: z.array(storedObject({ rollout: z.string(), stages: z.array(z.string()) })),
  inSync: storedObject({ revisions: z.array(z.string()), historyId: z.number() }).optional(),
  target: storedObject({
    createdAt: z.number(),
    progress: storedObject({ first: storedObject({ historyId: z.number() }).optional() }),
    staging: stagingSchema.extend({ retired: z.literal(true).optional() }).optional(),
    end: storedObject({ outcome: z.string() }).optional(),
  }),
});

export type FormerRecord = z.infer<typeof formerRecordSchema>;

const formerRolloutSchema = storedObject({
  selector: labelSelectorSchema.optional(),
  /** UIDs. */
  members: z.array(z.string()),
});

const formerRolloutStateSchema = storedObject({
  paused: z.boolean(),
  resumedAt: z.number(),
  halted: z.string().optional(),
  promotedAt: z.number().optional(),
});

const eventRefusalSchema = storedObject({ v: z.literal(1), cause: z.string(), at: z.number() });

export interface FormerTable {
  /** By the Application's UID. */
  records: Collection<FormerRecord>;
  /** By the ConfigMap's name, like `rolloutStates`. */
  rollouts: Collection<z.infer<typeof formerRolloutSchema>>;
  rolloutStates: Collection<z.infer<typeof formerRolloutStateSchema>>;
  control: Collection<Pause>;
  /** By namespace. Nothing is carried over: the proof of the rights finds the same. */
  eventRefusals: Collection<z.infer<typeof eventRefusalSchema>>;
}

export function formerTable(table: Table): FormerTable {
  return {
    records: collection(table, 'app', jsonCodec(formerRecordSchema)),
    rollouts: collection(table, 'rollout', chunkedCodec(table, formerRolloutSchema)),
    rolloutStates: collection(table, 'rollout-state', jsonCodec(formerRolloutStateSchema)),
    control: collection(table, 'control', jsonCodec(pauseSchema)),
    eventRefusals: collection(table, 'event-refusal', jsonCodec(eventRefusalSchema)),
  };
}

/** Whether a whole sweep has carried everything over. A record that turns up later is from a restored table. */
export function isMigrated(guard: Guard | undefined): boolean {
  const report = guard?.spec.lastSweep;
  return report !== undefined && report.gaps === undefined;
}

/** A pause that cannot be read is a pause. */
export async function formerPause({ control }: FormerTable): Promise<Pause | undefined> {
  const { value, version } = await control.get('pause');
  if (version === 0) return undefined;
  const { paused = true, changedAt = 0, by, reason } = value ?? {};
  return { paused, changedAt, by, reason };
}

/** The record's last decision, which goes on under its number if its change is still waiting. */
export function decisionIn(record: FormerRecord | undefined): Decision | undefined {
  const revisions = record?.positions.map((position) => position?.revision ?? null);
  const { uid, app, mode, target } = record ?? {};
  const decision = decisionSchema.safeParse({ ...target, v: 1, uid, app, mode, revisions }).data;
  return decision?.end || decision?.commit ? decision : undefined;
}

/** The selectors of its rollouts. One that has become invalid since still holds only those that it selected. */
export async function formerSelectors({ rollouts }: FormerTable): Promise<KnownSelector[]> {
  return (await rollouts.all()).map(({ id, value }) => ({ name: id, selector: value?.selector }));
}

/** It must be done before the guard is swept, since a rollout would otherwise start afresh and forget its halt. */
export async function carryRollouts(access: ProgressAccess, former: FormerTable, defined: Rollout[]): Promise<void> {
  for (const { id: name, value: rollout } of await former.rollouts.all()) {
    if (!rollout || !defined.some((one) => one.name === name)) continue;
    const stored = await readProgress(access, name);
    if (stored.metadata.resourceVersion !== undefined) continue;
    const state = await former.rolloutStates.get(name);
    const { paused = state.version > 0, resumedAt = 0, halted, promotedAt } = state.value ?? {};
    const members = valuesOf(await former.records.getMany(rollout.members)).flatMap((record) => memberOf(record, name));
    await saveProgress(access, stored, { ...stored.spec, paused, resumedAt, halted, promotedAt, members });
  }
}

function memberOf({ uid, app, positions, rollouts, target }: FormerRecord, name: string): Member[] {
  const { staging, createdAt: since } = target;
  if (!staging || staging.retired) return [];
  const stages = rollouts.find(({ rollout }) => rollout === name)?.stages ?? [];
  return [{ uid, app, stages, revisions: positions.map((at) => at?.revision ?? ''), since, staging }];
}

/** For when a whole sweep has carried everything over. What it has no time for is left to the next. */
export async function dropFormerItems(former: FormerTable, hasTime: () => boolean): Promise<void> {
  for (const items of [
    former.control,
    former.eventRefusals,
    former.rolloutStates,
    former.rollouts,
    former.records,
  ] as Collection<unknown>[]) {
    for await (const page of items.pages(250)) {
      if (!hasTime()) return;
      await pMap(page, (item) => items.remove(item), { concurrency: 16 });
    }
  }
}
