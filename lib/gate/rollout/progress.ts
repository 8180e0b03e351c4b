import { z } from 'zod';
import { UnavailableError } from '../../common/errors.js';
import type { Cluster, OwnObject } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { digest, isSameValue, storedObject } from '../../common/values.js';
import { installationLabels } from '../guard/manifests.js';
import { storedReason } from '../migrate/reasons.js';
import { type Assessment, assess, type Place, placesIn } from './assess.js';
import type { Rollout } from './definition.js';
import { memberSchema } from './stages.js';

// A rollout's progress: what a person decided or the rollout learnt. It is a RolloutState in the
// cluster, so that it outlasts the table.

export const progressSchema = storedObject({
  v: z.literal(1),
  installation: z.string(),
  rollout: z.string(),
  paused: z.boolean(),
  /** Time-outs count from here at the earliest. */
  resumedAt: z.number(),
  /** A person has overruled any doubt about changes up to this time. */
  promotedAt: z.number().optional(),
  halted: storedReason.optional(),
  /** Why the next members are not admitted although nothing has failed. */
  doubt: storedObject({ cause: z.string(), since: z.number() }).optional(),
  /** A delayed message is due then, so that no other run need send one. */
  alarmAt: z.number().optional(),
  members: z.array(memberSchema),
});

export type Progress = z.infer<typeof progressSchema>;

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

function stateName(installation: string, rollout: string): string {
  const fits = rollout.length <= LONGEST_NAME;
  return `${installation}.${fits ? rollout : digest(rollout)}`;
}

function newProgress(installation: string, rollout: string): Progress {
  return { v: 1, installation, rollout, paused: false, resumedAt: 0, members: [] };
}

export async function readProgress({ cluster, settings }: ProgressAccess, rollout: string): Promise<StoredProgress> {
  const { argocdNamespace: namespace, installation } = settings;
  const name = stateName(installation, rollout);
  const found = (await cluster.getOwn('rolloutstates', namespace, name)) as OwnObject | undefined;
  if (!found) {
    return {
      metadata: { namespace, name, labels: installationLabels(installation) },
      spec: newProgress(installation, rollout),
    };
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

export interface RolloutView {
  rollout: Rollout;
  progress: Progress;
  /** Absent if the rollout is invalid. */
  assessment?: Assessment;
  /** By UID. */
  places: Map<string, Place>;
}

export function viewOfRollout(rollout: Rollout, progress: Progress, now: number): RolloutView {
  const assessment = rollout.spec && assess(rollout.spec, progress, now);
  return {
    rollout,
    progress,
    assessment,
    places: assessment ? placesIn(rollout.name, assessment, progress) : new Map(),
  };
}

export function viewsOf(
  { rollouts, progress }: { rollouts: Rollout[]; progress: Progress[] },
  now: number,
): RolloutView[] {
  return rollouts.map((rollout) => {
    const own = progress.find((one) => one.rollout === rollout.name);
    return viewOfRollout(rollout, own ?? newProgress('', rollout.name), now);
  });
}

/** By UID: the revisions that a member may deploy, or else what it waits for. */
export function admissionsIn(
  rollout: Rollout | undefined,
  progress: Progress | undefined,
  now: number,
): Map<string, { admitted?: string[]; waitingFor: string }> {
  if (!rollout || !progress) return new Map();
  const { places } = viewOfRollout(rollout, progress, now);
  return new Map(
    progress.members.map(({ uid, revisions, staging }) => [
      uid,
      {
        admitted: staging?.admittedAt === undefined ? undefined : revisions,
        waitingFor: places.get(uid)?.waitingFor ?? 'its stage',
      },
    ]),
  );
}
