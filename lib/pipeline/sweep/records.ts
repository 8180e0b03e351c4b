import pMap from 'p-map';
import { type Application, parseApplication } from '../../core/argocd/application.js';
import { rollingSyncProblem } from '../../core/argocd/ownership.js';
import { needsLook } from '../../core/blockers.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { malformedProblem } from '../../core/config/problems.js';
import { messageOf } from '../../core/errors.js';
import type { Problem } from '../../core/problem.js';
import { displacedEntry, logEntry } from '../../core/record/decision-log.js';
import { onConfig, refuse } from '../../core/record/on-config.js';
import type { AppRecord } from '../../core/record/schema.js';
import { membershipOf, type Rollout } from '../../core/rollout/rollout.js';
import type { SweepContext } from '../context.js';
import { reportProblem } from '../problems.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { logDecision } from '../store/decision-log.js';
import { stateOf } from '../store/store.js';

// Bringing the table's records in line with the cluster's Applications.

const AT_ONCE = 16;

export interface Fleet {
  /** By UID. */
  records: Map<string, Stored<AppRecord>>;
  /** Those that apply should read. */
  unfinished: Set<string>;
  /** What went wrong. Whatever it concerns keeps its record as it was. */
  errors: unknown[];
}

interface Pass {
  context: SweepContext;
  fleet: Fleet;
  rollouts: Rollout[];
  /** UIDs that are still to have a record. */
  present: Set<string>;
  /** The namespaces in which, by the Applications' own status, Argo CD runs. */
  controllers: Set<string>;
  applicationSets: Map<string, Promise<Problem | undefined>>;
}

/** Without `rollouts` the cluster is not read, since an Application might then be let past its stages. */
export async function readFleet(context: SweepContext, rollouts: Rollout[] | undefined): Promise<Fleet> {
  const { cluster, settings, table } = context;
  const records = new Map((await stateOf(table).records.all()).map((stored) => [stored.id, stored]));
  const fleet: Fleet = { records, unfinished: new Set(), errors: [] };
  if (!rollouts) return fleet;

  const pass: Pass = {
    context,
    fleet,
    rollouts,
    present: new Set(),
    controllers: new Set(),
    applicationSets: new Map(),
  };
  const unlisted = new Set<string | undefined>();
  for (const namespace of settings.namespaces) {
    try {
      // Page by page, so that memory does not grow with the Applications' status.
      for await (const page of cluster.listApplications(namespace, settings.selector)) {
        await pMap(page, (raw) => takeOne(pass, raw).catch((error: unknown) => fleet.errors.push(error)), {
          concurrency: AT_ONCE,
        });
      }
    } catch (error) {
      fleet.errors.push(error);
      unlisted.add(namespace).add(undefined);
    }
  }
  for (const found of pass.controllers) {
    if (found === settings.argocdNamespace) continue;
    const fields = { found, expected: settings.argocdNamespace, fix: 'set argocdNamespace, or --argocd-namespace' };
    context.log.warn('Argo CD runs in another namespace, where rollouts are not looked for', fields);
  }
  // Only a complete list shows that an Application is gone.
  const gone = [...records.values()].filter(
    ({ id, value }) => !pass.present.has(id) && !unlisted.has(value?.app.split('/')[0]),
  );
  await pMap(gone, (stored) => forget(pass, stored), { concurrency: AT_ONCE });
  return fleet;
}

async function takeOne(pass: Pass, raw: unknown): Promise<void> {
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
  const problem = config.problem ?? (await drivenByRollingSync(pass, app, config));
  const record = await revise(pass, config.uid, (stored) => {
    const taken = problem ? refuse(stored, config, problem, clock.now()) : onConfig(stored, app, config, clock.now());
    // A member stays one while it is refused, whatever its mode has become, or its stage would be skipped.
    const refusedAs = taken.rollouts.length > 0 ? 'sync' : 'off';
    const membership = membershipOf(pass.rollouts, problem ? refusedAs : config.mode, app.metadata.labels);
    return isSameValue(membership, { rollouts: taken.rollouts, held: taken.held })
      ? taken
      : { ...taken, ...membership };
  });
  if (record && needsLook(record, app, config, settings.dryRun, clock.now())) pass.fleet.unfinished.add(record.uid);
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
  const { context, fleet } = pass;
  const { records } = stateOf(context.table);
  const known: Stored<AppRecord> = fleet.records.get(uid) ?? { id: uid, version: 0 };
  for (let stored = known; ; stored = await records.get(uid)) {
    fleet.records.set(uid, stored);
    const before = stored.value;
    // Another sweep has seen this Application since we began, or a later release has.
    if (stored.newer || (before && before.seenAt !== known.value?.seenAt)) return before;
    const after = change(before);
    if (after === before) return before;

    const displaced = before && displacedEntry(before, after.target, context.clock.now());
    if (displaced) await logDecision(context, displaced, { unlessEnded: true });
    if (after.refusal) await logDecision(context, logEntry(after));
    const written = await records.replace(stored, after);
    if (!written) continue;
    fleet.records.set(uid, written);
    const problem = after.refusal ?? (isSameValue(after.held, before?.held) ? undefined : after.held);
    if (problem) reportProblem(context.log, after.app, problem);
    return after;
  }
}

async function forget({ context, fleet }: Pass, { id, value }: Stored<AppRecord>): Promise<void> {
  try {
    const displaced = value && displacedEntry(value, undefined, context.clock.now());
    if (displaced) await logDecision(context, displaced, { unlessEnded: true });
    await stateOf(context.table).records.remove(id);
    fleet.records.delete(id);
  } catch (error) {
    fleet.errors.push(new Error(`could not forget ${value?.app ?? id}: ${messageOf(error)}`));
  }
}
