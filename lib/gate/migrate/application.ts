// The one patch that hands an Application from `pin` or `sync` to the guard, with no sync and no drift lost.

import { z } from 'zod';
import {
  type Application,
  asApplication,
  autoSyncIsOn,
  hasSourceList,
  type RecordedSource,
  syncedSources,
} from '../../argocd/application.js';
import { deployedOn, syncMarker } from '../../argocd/deployed.js';
import { asNote, notesOn } from '../../argocd/notes.js';
import { fixedCommits, revisionsIn, sourcesDigest, sourcesIn } from '../../argocd/sources.js';
import {
  byAutomation,
  comparedRevisions,
  historyId,
  lastDeployment,
  renderError,
  staysBackAt,
  syncNeed,
} from '../../argocd/status.js';
import { mergePatch } from '../../common/merge-patch.js';
import type { Patch } from '../../common/ports.js';
import { fieldsOf, storedObject } from '../../common/values.js';
import { mayBeSha } from '../../git/objects.js';
import { notesPatch } from '../deciding/patches.js';
import { FORMER_ANNOTATIONS, isPinned, lacksAutoSync, lastPinned, refsToGiveBack, withRefsBack } from './modes.js';
import type { FormerRecord } from './table.js';

/** What the earlier release knew of an Application, and its status does not show. */
export const carriedSchema = storedObject({
  wasSync: z.literal(true).optional(),
  /** The `syncMarker` at the time. A later sync makes the next two void. */
  marker: z.string().optional(),
  /** These revisions needed no sync. */
  settled: z.array(z.string()).optional(),
  /** A person's rollback has turned these down. */
  rolledBackFrom: z.array(z.string()).optional(),
});

export type Carried = z.infer<typeof carriedSchema>;

/** Undefined if there is nothing to carry. `record` is absent if the table has none. */
export function carriedFrom(app: Application, record: FormerRecord | undefined): Carried | undefined {
  const deployed = deployedOn(app);
  const last = lastDeployment(app);
  const { target, inSync } = record ?? {};
  const decided = record?.positions.map((position, at) => position?.revision ?? deployed?.revisions[at] ?? '');
  const marker = syncMarker(app);
  if (isPinned(app)) {
    // A person's dry run erases Argo CD's only record of a pin that rendered nothing new.
    const isDone = ['synced', 'nothing to sync'].includes(target?.end?.outcome ?? '');
    const isAtPins = fixedCommits(app).every((commit, at) => !commit || commit === decided?.[at]);
    return isDone && isAtPins && deployed?.revisions.join() !== decided?.join()
      ? { marker, settled: decided }
      : undefined;
  }
  if (record ? record.mode !== 'sync' : !lacksAutoSync(app)) return undefined;
  // With notes it has been under the guard already, and the record is from a table that was restored.
  if (Object.keys(notesOn(app)).length > 0 || !deployed || deployed.failure) return { wasSync: true };
  if (inSync?.historyId === historyId(last)) return { wasSync: true, marker, settled: inSync.revisions };

  const isOverruled =
    target?.end && !byAutomation(last?.initiatedBy) && historyId(last) > (target.progress.first?.historyId ?? -1);
  const isOther = (revisions: string[] | undefined): boolean => revisions?.join() !== deployed.revisions.join();
  const before = staysBackAt(app) && app.status?.history?.map(revisionsIn).findLast(isOther);
  return { wasSync: true, marker, rolledBackFrom: isOverruled && isOther(decided) ? decided : before };
}

/** Undefined once there is nothing left to migrate. */
export function migrationPatch(app: Application, carried: Carried | undefined, now: number): Patch | undefined {
  const { settled, rolledBackFrom } = carried?.marker === syncMarker(app) ? carried : {};
  if (!isPinned(app) && !settled && !rolledBackFrom) return undefined;
  const refs = isPinned(app) ? refsToGiveBack(app) : [];
  // The guard takes any difference between the spec and Argo CD's records for an edit, which it lets through.
  const unpinned = (sources: RecordedSource[]): RecordedSource[] =>
    sources.map((source, at) =>
      refs[at] && mayBeSha(source.targetRevision) ? { ...source, targetRevision: refs[at] } : source,
    );
  const sources = syncedSources(withRefsBack(app));
  const deployed = deployedOn(app);
  const [pinned, written] = [lastPinned(app), syncedSources(app)];
  const isPinRolledBack = refs.some((ref, at) => ref && pinned[at] && pinned[at] !== written[at]?.targetRevision);
  const from = isPinRolledBack ? pinned.map((pin, at) => pin ?? deployed?.revisions[at] ?? '') : rolledBackFrom;
  const notes = {
    ...(settled && { settled: asNote(settled) }),
    ...(from && { rolledBackFrom: asNote(from), rolledBackSources: sourcesDigest(sources) }),
  };
  const recorded = sourcesIn(app.status?.operationState?.syncResult);
  const edit = { notes, sources: recorded[0] ? unpinned(recorded) : settled && sources, revisions: settled, now };
  const { status } = app.status?.operationState || settled || from ? notesPatch(app, edit) : { status: {} };
  if (!isPinned(app)) return { status };

  const history = app.status?.history?.map((entry) => {
    const own = unpinned(sourcesIn(entry));
    return entry.sources?.length ? { ...entry, sources: own } : { ...entry, source: own[0] ?? entry.source };
  });
  return {
    metadata: { annotations: { [FORMER_ANNOTATIONS.track]: null, [FORMER_ANNOTATIONS.pinned]: null } },
    spec: hasSourceList(app) ? { sources } : { source: { targetRevision: sources[0]?.targetRevision } },
    status: { ...fieldsOf(status), history },
  };
}

/** Whether auto-sync has yet to take up the pin. If that is a person's rollback, it must not be cut short. */
export function awaitsItsPin(app: Application): boolean {
  if (!isPinned(app) || !autoSyncIsOn(app) || renderError(app)) return false;
  const isAtPins = (revisions: string[]): boolean =>
    fixedCommits(app).every((commit, at) => !commit || revisions[at]?.startsWith(commit.toLowerCase()));
  if (isAtPins(revisionsIn(app.status?.operationState?.syncResult))) return false;
  return !isAtPins(comparedRevisions(app)) || syncNeed(app) === 'sync';
}

/** The Application as it will be under the guard. */
export function asMigrated(app: Application, carried?: Carried): Application {
  return asApplication(mergePatch(app, migrationPatch(app, carried, 0) ?? {})) ?? app;
}
