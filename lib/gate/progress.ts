import { z } from 'zod';
import { UnavailableError } from '../core/errors.js';
import { holdSchema } from '../core/hold/hold.js';
import { installationLabels } from '../core/installation/rbac.js';
import type { Cluster, OwnObject } from '../core/ports.js';
import { problemSchema } from '../core/problem.js';
import { stagingSchema } from '../core/record/schema.js';
import { type StagingEvent, transition } from '../core/record/staging.js';
import { assess, type RolloutView } from '../core/rollout/assess.js';
import { NEW_ROLLOUT_STATE, type Rollout } from '../core/rollout/rollout.js';
import type { Member, Staged } from '../core/rollout/stages.js';
import type { Settings } from '../core/settings.js';
import { placesIn } from '../core/status/places.js';
import { digest } from '../core/util/digest.js';
import { storedObject } from '../core/util/stored-object.js';
import { isSameValue } from '../pipeline/store/collection.js';

// A rollout's progress under the guard: what a person decided or the rollout learnt. It is a RolloutState in the
// cluster, so that it outlasts the table.

const member = storedObject({
  uid: z.string(),
  app: z.string(),
  /** The stages whose selectors match it. */
  stages: z.array(z.string()),
  /** The heads at which its files last changed. */
  revisions: z.array(z.string()),
  since: z.number(),
  /** Its `syncMarker` at the last look. */
  marker: z.string(),
  /** A digest of its sources when it was admitted. */
  sources: z.string().optional(),
  /** Present while it takes part in a change. */
  staging: stagingSchema.optional(),
  /** Only Argo CD has seen that change. */
  missed: z.literal(true).optional(),
  hold: holdSchema.optional(),
  /** Why it cannot be staged, such as a second rollout that selects it. */
  fault: problemSchema.optional(),
});

export const progressSchema = storedObject({
  v: z.literal(1),
  installation: z.string(),
  rollout: z.string(),
  paused: z.boolean(),
  /** Time-outs count from here at the earliest. */
  resumedAt: z.number(),
  /** A person has overruled any doubt about changes up to this time. */
  promotedAt: z.number().optional(),
  halted: z.string().optional(),
  /** Why the next members are not admitted although nothing has failed. */
  doubt: storedObject({ cause: z.string(), since: z.number() }).optional(),
  /** A delayed message is due then, so that no other run need send one. */
  alarmAt: z.number().optional(),
  members: z.array(member),
});

export type Progress = z.infer<typeof progressSchema>;
export type ProgressMember = z.infer<typeof member>;

export interface ProgressAccess {
  cluster: Pick<Cluster, 'getOwn' | 'listOwn' | 'putOwn' | 'deleteOwn'>;
  settings: Pick<Settings, 'argocdNamespace' | 'installation'>;
}

/** Writing it back succeeds only if nobody has written since. */
export interface StoredProgress extends OwnObject {
  spec: Progress;
}

/** Leaves room for the installation's name and a digest in 253 characters. */
const LONGEST_NAME = 190;

function objectName(installation: string, rollout: string): string {
  const fits = rollout.length <= LONGEST_NAME;
  return `${installation}.${fits ? rollout : digest(rollout)}`;
}

export async function readProgress({ cluster, settings }: ProgressAccess, rollout: string): Promise<StoredProgress> {
  const { argocdNamespace: namespace, installation } = settings;
  const name = objectName(installation, rollout);
  const found = (await cluster.getOwn('rolloutstates', namespace, name)) as OwnObject | undefined;
  if (!found) {
    const spec: Progress = { v: 1, installation, rollout, paused: false, resumedAt: 0, members: [] };
    return { metadata: { namespace, name, labels: installationLabels(installation) }, spec };
  }
  const spec = progressSchema.safeParse(found.spec).data;
  if (spec) return { ...found, spec };
  throw new UnavailableError(
    `This release cannot read the RolloutState ${namespace}/${name}. Upgrade pathgate, or delete it.`,
  );
}

/** One that cannot be read is left out, so its members wait. */
export async function listProgress({ cluster, settings }: ProgressAccess): Promise<StoredProgress[]> {
  const all = (await cluster.listOwn('rolloutstates', settings.argocdNamespace)) as OwnObject[];
  return all.flatMap((object) => {
    const spec = progressSchema.safeParse(object.spec).data;
    return spec?.installation === settings.installation ? { ...object, spec } : [];
  });
}

/** False if someone else wrote first. */
export async function saveProgress(
  { cluster }: ProgressAccess,
  read: StoredProgress,
  spec: Progress,
): Promise<boolean> {
  return isSameValue(read.spec, spec) || (await cluster.putOwn('rolloutstates', { ...read, spec })) === 'written';
}

const UPDATE_ATTEMPTS = 10;

export async function updateProgress(
  access: ProgressAccess,
  rollout: string,
  change: (progress: Progress) => Progress,
): Promise<Progress> {
  for (let attempt = 0; attempt < UPDATE_ATTEMPTS; attempt++) {
    const stored = await readProgress(access, rollout);
    const changed = change(stored.spec);
    if (await saveProgress(access, stored, changed)) return changed;
  }
  throw new UnavailableError(`The progress of the rollout ${rollout} keeps changing. Run this again.`);
}

/** For a person's `resume` or `promote`. A member that has gone on to a newer change is left alone. */
export function restageMembers(
  access: ProgressAccess,
  rollout: string,
  chosen: Member[],
  event: (member: Member) => StagingEvent,
): Promise<Progress> {
  const byUid = new Map(chosen.map((one) => [one.record.uid, one]));
  const restaged = (own: ProgressMember): ProgressMember => {
    const seen = byUid.get(own.uid);
    // Its sources count as they are now, edits included.
    return seen?.record.target.createdAt === own.since
      ? { ...own, sources: undefined, staging: transition(own.staging, event(seen)) }
      : own;
  };
  return updateProgress(access, rollout, (progress) => ({ ...progress, members: progress.members.map(restaged) }));
}

export function stagedOf({ rollout, members }: Progress): Staged[] {
  return members.map(({ uid, app, stages, since, staging, hold, fault }) => ({
    ...{ uid, app, hold, held: fault },
    rollouts: [{ rollout, stages }],
    target: { id: uid, cause: 'changed', createdAt: since, commit: staging?.change, staging },
  }));
}

export function progressView(rollout: Rollout, progress: Progress, now: number): RolloutView {
  const { paused, resumedAt, promotedAt, halted, doubt } = progress;
  const state = { ...NEW_ROLLOUT_STATE, paused, resumedAt, promotedAt, halted, doubt };
  const members = stagedOf(progress);
  return {
    rollout,
    state,
    members,
    assessment: rollout.spec && assess(rollout.name, rollout.spec, members, state, now),
  };
}

/** By UID: the revisions that a member may deploy, or else what it waits for. */
export function admissionsIn(
  rollout: Rollout | undefined,
  progress: Progress | undefined,
  now: number,
): Map<string, { admitted?: string[]; waitingFor: string }> {
  if (!rollout || !progress) return new Map();
  const { assessment, state } = progressView(rollout, progress, now);
  const places = assessment && placesIn(rollout.name, assessment, state);
  return new Map(
    progress.members.map(({ uid, revisions, staging }) => [
      uid,
      {
        admitted: staging?.admittedAt === undefined ? undefined : revisions,
        waitingFor: places?.get(uid)?.waitingFor ?? 'its stage',
      },
    ]),
  );
}
