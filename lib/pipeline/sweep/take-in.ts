import { type Application, parseApplication } from '../../core/argocd/application.js';
import { rollingSyncProblem } from '../../core/argocd/ownership.js';
import { type Blocker, blockerOf } from '../../core/blockers.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { malformedProblem } from '../../core/config/problems.js';
import { ForbiddenError } from '../../core/errors.js';
import { holdEvents, unserved } from '../../core/events.js';
import type { Holds } from '../../core/hold/holds.js';
import type { Gap } from '../../core/installation/state.js';
import type { Problem } from '../../core/problem.js';
import { displacedEntry, logEntry } from '../../core/record/decision-log.js';
import { onConfig, refuse } from '../../core/record/on-config.js';
import { onHolds } from '../../core/record/on-hold.js';
import type { AppRecord } from '../../core/record/schema.js';
import { membershipOf, type Rollout } from '../../core/rollout/rollout.js';
import { needsLook } from '../../core/turn.js';
import { clipped } from '../../core/util/clipped.js';
import type { SweepContext } from '../context.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { readListId } from '../store/store.js';

// Bringing one Application's record in line with the Application.

export interface Swept {
  /** By UID. */
  records: Map<string, Stored<AppRecord>>;
  /** Those that apply should read. */
  unfinished: Set<string>;
  /** By UID, for each open target whose Application was seen. */
  blockers: Map<string, Blocker | undefined>;
  gaps: Gap[];
}

export interface Pass {
  context: SweepContext;
  swept: Swept;
  rollouts: Rollout[];
  /** Absent if they could not be listed. The records then keep theirs. */
  holds?: Holds;
  /** UIDs that are still to have a record. */
  present: Set<string>;
  /** The namespaces in which, by the Applications' own status, Argo CD runs. */
  controllers: Set<string>;
  applicationSets: Map<string, Promise<Problem | undefined>>;
}

export function newPass(
  context: SweepContext,
  records: Swept['records'],
  rollouts: Rollout[],
  holds: Holds | undefined,
): Pass {
  const swept: Swept = { records, unfinished: new Set(), blockers: new Map(), gaps: [] };
  return { context, swept, rollouts, holds, present: new Set(), controllers: new Set(), applicationSets: new Map() };
}

export async function takeIn(pass: Pass, raw: unknown): Promise<void> {
  const { settings, clock } = pass.context;
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) {
    const { uid, app } = parsed.malformed;
    if (!uid) return;
    const subject = { uid, app, mode: settings.defaultMode, sources: [] };
    pass.present.add(uid);
    await revise(pass, uid, (stored) => refuse(stored, subject, malformedProblem(parsed.malformed), clock.now()));
    return;
  }

  const app = parsed.application;
  const config = configOf(app, settings);
  // Mode `sync` also answers to edits of a chart version, so it has work without any source in Git.
  const isIdle = config.mode === 'off' || (config.mode !== 'sync' && !config.sources.some(Boolean));
  if (isIdle && !config.problem) return;
  pass.present.add(config.uid);
  pass.controllers.add(app.status?.controllerNamespace ?? settings.argocdNamespace);
  let { problem } = config;
  try {
    problem ??= await drivenByRollingSync(pass, app, config);
  } catch (error) {
    if (!(error instanceof ForbiddenError)) throw error;
    pass.swept.gaps.push({ namespace: app.metadata.namespace, app: config.app, cause: clipped(error.message) });
    return;
  }
  const { holds } = pass;
  const earlierHold = pass.swept.records.get(config.uid)?.value?.hold;
  const record = await revise(pass, config.uid, (stored) => {
    const taken = problem ? refuse(stored, config, problem, clock.now()) : onConfig(stored, app, config, clock.now());
    // A member stays one while it is refused, whatever its mode has become, or its stage would be skipped.
    const refusedAs = taken.rollouts.length > 0 ? 'sync' : 'off';
    const membership = membershipOf(pass.rollouts, problem ? refusedAs : config.mode, app.metadata.labels);
    const isPlaced = isSameValue(membership, { rollouts: taken.rollouts, held: taken.held });
    const placed = isPlaced ? taken : { ...taken, ...membership };
    // Apply may have seen a hold since this sweep listed them.
    return holds && holds.at >= (stored?.hold?.seenAt ?? 0) ? onHolds(placed, app, config, holds) : placed;
  });
  if (!record) return;
  const now = clock.now();
  const facts = { app, now, dryRun: settings.dryRun };
  // The wait for a hold that has only just ended was intended too.
  if (!record.target.end)
    pass.swept.blockers.set(record.uid, blockerOf({ ...record, hold: record.hold ?? earlierHold }, facts));
  if (needsLook({ record, app, config, now }, blockerOf(record, facts))) pass.swept.unfinished.add(record.uid);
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

async function revise(
  pass: Pass,
  uid: string,
  change: (stored: AppRecord | undefined) => AppRecord,
): Promise<AppRecord | undefined> {
  const { context, swept } = pass;
  const { records } = context.store;
  const known: Stored<AppRecord> = swept.records.get(uid) ?? { id: uid, version: 0 };
  for (let stored = known; ; stored = await records.get(uid)) {
    swept.records.set(uid, stored);
    const before = stored.value;
    // Another sweep has seen this Application since we began, or a later release has.
    if (stored.newer || (before && before.seenAt !== known.value?.seenAt)) return before;
    const after = change(before);
    if (after === before) return before;

    const displaced = before && displacedEntry(before, after.target, context.clock.now());
    if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
    if (after.refusal) await context.report({ event: 'closing', entry: logEntry(after) });
    const written = await records.replace(stored, after);
    if (!written) continue;
    swept.records.set(uid, written);
    await dropReadLists(context, before, after);
    const ifNew = (field: 'refusal' | 'held' | 'caveat'): Problem | undefined =>
      isSameValue(after[field], before?.[field]) ? undefined : after[field];
    const problem = ifNew('refusal') ?? ifNew('held') ?? ifNew('caveat');
    if (problem) await context.report(unserved(after.app, problem));
    for (const event of holdEvents(before, after)) await context.report(event);
    return after;
  }
}

export async function forget({ context, swept }: Pass, stored: Stored<AppRecord>): Promise<void> {
  const displaced = stored.value && displacedEntry(stored.value, undefined, context.clock.now());
  if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
  await dropReadLists(context, stored.value, undefined);
  if (await context.store.records.remove(stored)) swept.records.delete(stored.id);
}

async function dropReadLists({ store }: SweepContext, before?: AppRecord, after?: AppRecord): Promise<void> {
  for (const [index, source] of before?.sources.entries() ?? []) {
    if (!before || !source?.auto || (after?.sources[index]?.auto && !after.refusal)) continue;
    await store.readLists.remove(await store.readLists.get(readListId(before.uid, index)));
  }
}
