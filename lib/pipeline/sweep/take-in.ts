import { type Application, autoSyncIsOn, parseApplication } from '../../core/argocd/application.js';
import { rollingSyncProblem } from '../../core/argocd/ownership.js';
import { type Blocker, blockerOf } from '../../core/blockers.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { malformedProblem } from '../../core/config/problems.js';
import { ForbiddenError } from '../../core/errors.js';
import type { Holds } from '../../core/hold/holds.js';
import { metadataOf } from '../../core/inputs/fields.js';
import type { Gap } from '../../core/installation/state.js';
import type { Problem } from '../../core/problem.js';
import { onConfig, refuse } from '../../core/record/on-config.js';
import { onHolds } from '../../core/record/on-hold.js';
import type { AppRecord } from '../../core/record/schema.js';
import { isResting } from '../../core/record/slow.js';
import { membershipOf, type Rollout } from '../../core/rollout/rollout.js';
import { needsLook } from '../../core/turn.js';
import { clipped } from '../../core/util/clipped.js';
import { guardedConfig } from '../../gate/cache.js';
import type { Guarded } from '../../gate/sweep.js';
import type { SweepContext } from '../context.js';
import { isServed, splitName } from '../live.js';
import { isSameValue, type Stored } from '../store/collection.js';
import type { GatePass } from './gate-pass.js';
import { type Change, forget, revise } from './revise.js';

// Bringing one Application's record in line with the Application.

/** An Application that is to have a record. */
export interface Sighting {
  stored: Stored<AppRecord>;
  /** Why its target waits. */
  blocker?: Blocker;
  /** Apply should read it. */
  unfinished?: boolean;
  gap?: Gap;
  /** It has a cache in place of a record. */
  guarded?: Guarded;
}

export interface Pass {
  context: SweepContext;
  rollouts: Rollout[];
  /** Absent if they could not be listed. The records then keep theirs. */
  holds?: Holds;
  /** The namespaces in which, by the Applications' own status, Argo CD runs. */
  controllers: Set<string>;
  applicationSets: Map<string, Promise<Problem | undefined>>;
  gate: GatePass;
}

export function newPass(context: SweepContext, rollouts: Rollout[], holds: Holds | undefined, gate: GatePass): Pass {
  return { context, rollouts, holds, gate, controllers: new Set(), applicationSets: new Map() };
}

/** A record that stays as it is, although its Application was not read. */
export function unseen({ context }: Pass, stored: Stored<AppRecord>): Sighting {
  const facts = { now: context.clock.now(), dryRun: context.settings.dryRun };
  return { stored, blocker: stored.value && blockerOf(stored.value, facts) };
}

/** Reads the Application first. `app` is its namespace and name. */
export async function takeInLive(pass: Pass, app: string, known: Stored<AppRecord>): Promise<Sighting | undefined> {
  const raw = await pass.context.cluster.getApplication(...splitName(app));
  const isOurs = metadataOf(raw).uid === known.id && isServed(raw, pass.context.settings);
  return isOurs ? takeIn(pass, raw, known, true) : undefined;
}

/**
 * Undefined if it is not to have a record. Unless `raw` is known to be newer than the record, the Application is read
 * again before the record is changed.
 */
export async function takeIn(
  pass: Pass,
  raw: unknown,
  known: Stored<AppRecord>,
  isNewer: boolean,
): Promise<Sighting | undefined> {
  const intake = await intakeOf(pass, raw, known.value);
  if (intake && 'guarded' in intake) {
    const guarded = await pass.gate.takeIn(intake.guarded, intake.config);
    if (known.version > 0 && !(await forget(pass.context, known))) return { ...unseen(pass, known), guarded };
    return { stored: { id: known.id, version: 0 }, guarded };
  }
  if (!intake) return undefined;
  await pass.gate.drop(known.id);
  if ('gap' in intake) return { ...unseen(pass, known), gap: intake.gap };
  const before = known.value;
  if (!isNewer && before && intake.change(before) !== before) {
    // One 404 must not cost it its record. If it really is gone, the next list says so too.
    return (await takeInLive(pass, before.app, known)) ?? unseen(pass, known);
  }

  const stored = await revise(pass.context, known, intake.change);
  const record = stored.value;
  if (!record || !intake.seen) return unseen(pass, stored);
  const { app, config } = intake.seen;
  const now = pass.context.clock.now();
  const facts = { app, now, dryRun: pass.context.settings.dryRun };
  return {
    stored,
    // The wait for a hold that has only just ended was intended too.
    blocker: record.target.end ? undefined : blockerOf({ ...record, hold: record.hold ?? before?.hold }, facts),
    unfinished: !isResting(record, now) && needsLook({ record, app, config, now }, blockerOf(record, facts)),
  };
}

type Intake =
  | { change: Change; seen?: { app: Application; config: AppConfig } }
  | { gap: Gap }
  | { guarded: Application; config: AppConfig };

async function intakeOf(pass: Pass, raw: unknown, record: AppRecord | undefined): Promise<Intake | undefined> {
  const { settings, clock } = pass.context;
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) {
    const { uid, app } = parsed.malformed;
    if (!uid) return undefined;
    const subject = { uid, app, mode: settings.defaultMode, sources: [] };
    return { change: (stored) => refuse(stored, subject, malformedProblem(parsed.malformed), clock.now()) };
  }

  const app = parsed.application;
  const config = configOf(app, settings);
  const guarded = guardedConfig(app, settings, config);
  // A mistyped `sync` keeps its place in its rollout. With auto-sync off, the guard has nothing to do.
  if (guarded && !(record && config.problem?.code === 'unknown-mode' && !autoSyncIsOn(app))) {
    pass.controllers.add(app.status?.controllerNamespace ?? settings.argocdNamespace);
    return { guarded: app, config: guarded };
  }
  // Mode `sync` also answers to edits of a chart version, so it has work without any source in Git.
  const isIdle = config.mode === 'off' || (config.mode !== 'sync' && !config.sources.some(Boolean));
  if (isIdle && !config.problem) return undefined;
  pass.controllers.add(app.status?.controllerNamespace ?? settings.argocdNamespace);
  let { problem } = config;
  try {
    problem ??= await drivenByRollingSync(pass, app, config);
  } catch (error) {
    if (!(error instanceof ForbiddenError)) throw error;
    return { gap: { namespace: app.metadata.namespace, app: config.app, cause: clipped(error.message) } };
  }
  const { holds } = pass;
  const change: Change = (stored) => {
    const taken = problem ? refuse(stored, config, problem, clock.now()) : onConfig(stored, app, config, clock.now());
    // A member stays one while it is refused, whatever its mode has become, or its stage would be skipped.
    const refusedAs = taken.rollouts.length > 0 ? 'sync' : 'off';
    const membership = membershipOf(pass.rollouts, problem ? refusedAs : config.mode, app.metadata.labels);
    const isPlaced = isSameValue(membership, { rollouts: taken.rollouts, held: taken.held });
    const placed = isPlaced ? taken : { ...taken, ...membership };
    // Apply may have seen a hold since this sweep listed them.
    return holds && holds.at >= (stored?.hold?.seenAt ?? 0) ? onHolds(placed, app, config, holds) : placed;
  };
  return { change, seen: { app, config } };
}

function drivenByRollingSync(
  { context, applicationSets }: Pass,
  app: Application,
  { mode, owner }: AppConfig,
): Promise<Problem | undefined> | undefined {
  if (mode === 'refresh' || owner?.kind !== 'ApplicationSet') return undefined;
  const key = `${app.metadata.namespace}/${owner.name}`;
  const problem =
    applicationSets.get(key) ??
    context.cluster
      .getApplicationSet(app.metadata.namespace, owner.name)
      .then((set) => rollingSyncProblem(set, owner.name));
  applicationSets.set(key, problem);
  return problem;
}
