// A rollout's members, and which stage each is in.

import { z } from 'zod';
import { problemSchema } from '../../common/errors.js';
import { storedObject } from '../../common/values.js';
import { holdSchema } from '../hold/holds.js';
import { storedReason } from '../migrate/reasons.js';
import { amountOf, type RolloutSpec, type Stage } from './format.js';

export const LAST_STAGE = '(the rest)';

/** A member's part in one change. */
export const stagingSchema = storedObject({
  /** The commit. Members that one push changed share it. */
  change: z.string(),
  stage: z.string().optional(),
  admittedAt: z.number().optional(),
  passedAt: z.number().optional(),
  failure: storedReason.optional(),
  promoted: z.literal(true).optional(),
  /** It was still deploying an earlier change when this one came. */
  moving: z.literal(true).optional(),
});

export const memberSchema = storedObject({
  uid: z.string(),
  app: z.string(),
  /** The stages whose selectors match it. */
  stages: z.array(z.string()),
  /** The heads at which its files last changed, and when the rollout saw that. */
  revisions: z.array(z.string()),
  since: z.number(),
  /** A digest of its sources when it was admitted. */
  sources: z.string().optional(),
  /** The same of only their repositories, refs and paths. */
  refs: z.string().optional(),
  /** Present while it takes part in a change. */
  staging: stagingSchema.optional(),
  /** Only Argo CD has seen that change. */
  missed: z.literal(true).optional(),
  hold: holdSchema.optional(),
  /** Why it cannot be staged, such as a second rollout that selects it. */
  fault: problemSchema.optional(),
});

export type Staging = z.infer<typeof stagingSchema>;
export type Member = z.infer<typeof memberSchema>;

/** A member that takes part in a change. */
export type Staged = Member & { staging: Staging };

/** As much of one as its stage depends on. */
type Stageable = Pick<Staged, 'app' | 'stages' | 'hold' | 'fault' | 'staging'>;

export interface FilledStage<M = Staged> {
  stage: Stage;
  members: M[];
}

type Phase = 'waiting' | 'moving' | 'passed' | 'promoted' | 'failed';

/** `held`: by a person, by an invalid rollout, or by two that select it. */
export type MemberState = Phase | 'held';

export function phaseOf({ promoted, failure, passedAt, admittedAt }: Staging): Phase {
  if (promoted) return 'promoted';
  if (failure !== undefined) return 'failed';
  if (passedAt !== undefined) return 'passed';
  return admittedAt === undefined ? 'waiting' : 'moving';
}

export function isStaged(member: Member): member is Staged {
  return member.staging !== undefined;
}

export function memberState({ staging, hold, fault }: Stageable): MemberState {
  const phase = phaseOf(staging);
  // Whoever holds a member does not trust it, so it vouches for nothing.
  if (hold && (phase === 'waiting' || phase === 'passed')) return 'held';
  return phase === 'waiting' && fault ? 'held' : phase;
}

export function inState(members: Staged[], ...states: MemberState[]): Staged[] {
  return members.filter((member) => states.includes(memberState(member)));
}

export function hasPassed(member: Stageable): boolean {
  const state = memberState(member);
  return state === 'passed' || state === 'promoted';
}

/**
 * Puts each member into the first stage that selects it and has room, by name. One that has started stays put.
 * One that has passed takes room only from its own change, so that each change gets a canary of its own.
 */
export function fillStages<M extends Stageable>(spec: RolloutSpec, members: M[]): FilledStage<M>[] {
  const taking = members.toSorted((a, b) => (a.app < b.app ? -1 : 1));
  const timeoutSeconds = spec.stages.at(-1)?.timeoutSeconds ?? 0;
  const rest: Stage = { name: LAST_STAGE, selector: {}, soakSeconds: 0, timeoutSeconds };
  const isSelected = (member: M, stage: Stage): boolean => stage === rest || member.stages.includes(stage.name);

  const stages = [...spec.stages, rest].map((stage) => {
    const selected = taking.filter((member) => isSelected(member, stage)).length;
    const room = stage.maxTargets ? amountOf(stage.maxTargets, selected) : Number.POSITIVE_INFINITY;
    return { stage, members: [] as M[], room, unfinished: 0, passed: new Map<string, number>() };
  });
  const place = (member: M, into: (typeof stages)[number]): void => {
    const { change } = member.staging;
    into.members.push(member);
    if (hasPassed(member)) into.passed.set(change, (into.passed.get(change) ?? 0) + 1);
    else into.unfinished++;
  };

  const unplaced = taking.filter((member) => {
    const own = stages.find(({ stage }) => stage.name === member.staging.stage && isSelected(member, stage));
    if (own) place(member, own);
    return !own;
  });
  for (const member of unplaced) {
    const open = stages.find(
      ({ stage, room, unfinished, passed }) =>
        isSelected(member, stage) && unfinished + (passed.get(member.staging.change) ?? 0) < room,
    );
    if (open) place(member, open);
  }
  return stages.map((filled) => ({ stage: filled.stage, members: filled.members }));
}
