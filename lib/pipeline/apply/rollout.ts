import type { FollowUp } from '../../core/follow-up.js';
import {
  applyMessageFor,
  type Chain,
  continueChain,
  type RolloutMessage,
  statusMessages,
} from '../../core/messages.js';
import { withHold } from '../../core/record/on-hold.js';
import type { AppRecord } from '../../core/record/schema.js';
import { assess, type Doubts, nextAlarm } from '../../core/rollout/assess.js';
import { doubtsAfter, isReady } from '../../core/rollout/readiness.js';
import type { Admission } from '../../core/rollout/rollout.js';
import { clipped } from '../../core/util/clipped.js';
import type { CursorOf } from '../../core/watch/cursor.js';
import type { ApplyContext } from '../context.js';
import { listHolds } from '../holds.js';
import { isSameValue, valuesOf } from '../store/collection.js';
import { restage, storeEvents } from '../store/rollouts.js';
import { cursorsIn, readPause, rolloutStateIn, type Store } from '../store/store.js';
import { recheck, toRetire } from './recheck.js';

/** Admits the next members of a rollout, if it is their turn. Any number of these may run at once. */
export async function advanceRollout(context: ApplyContext, message: RolloutMessage): Promise<FollowUp[]> {
  const { store, outbox, report, settings, clock } = context;
  const { name, delivery } = message;
  const { spec, members = [], changing } = (await store.rollouts.get(name)).value ?? {};
  if (!spec || settings.dryRun) return [];
  const chain = continueChain(message);
  const next: RolloutMessage = { ...chain, kind: 'rollout', name };

  // Whoever stored these admissions may not have made them yet. They must count among those on their way.
  const stored = await store.rolloutStates.get(name);
  const before = rolloutStateIn(stored);
  await admit(context, before.granting, chain);

  const { records: noted, cursorOf, unreadable } = await readMembers(store, members);
  const pause = await readPause(store);
  const now = clock.now();
  const state = {
    ...before,
    paused: before.paused || pause.paused,
    resumedAt: Math.max(before.resumedAt, pause.changedAt),
  };
  const ready = !unreadable && !changing && isReady(name, spec, noted, cursorOf);
  // The records know of a hold only after a sweep, which is too late for an admission.
  const doubts: Doubts = (earlier) => doubtsAfter(name, earlier, noted, cursorOf);
  const asNoted = assess(name, spec, noted, state, now, doubts);
  const holds =
    ready && (asNoted.admissions.length > 0 || noted.some(({ hold }) => hold)) && (await listHolds(context));
  const assessed = holds
    ? assess(
        name,
        spec,
        noted.map((record) => withHold(record, holds)),
        state,
        now,
        doubts,
      )
    : asNoted;
  // With part of the picture missing nobody may start, but a failure must still raise the alarm.
  const withheld = ready ? {} : { admissions: [], recheck: [], finished: [], unchecked: [], doubt: unreadable };
  const assessment = { ...assessed, ...withheld };
  const { halted, timedOut, current } = assessment;

  await restage(store, timedOut, { kind: 'timed out' });
  const since = before.doubt?.since ?? now;
  const overdue = now >= Math.max(since, state.resumedAt) + (current?.stage.timeoutSeconds ?? 0) * 1000;
  const checked = timedOut.length > 0 ? 'failed' : await recheck(context, noted, assessment, overdue);
  const finished = checked === 'failed' ? checked : await toRetire(context, noted, assessment);
  if (checked === 'failed' || finished === 'failed') {
    await outbox.send([next]);
    return [];
  }

  const admissions = checked === 'healthy' ? assessment.admissions : [];
  const cause = checked === 'healthy' ? assessment.doubt : checked.doubt;
  const doubt = cause === undefined ? undefined : { cause: clipped(cause), since };
  const alarmAt = nextAlarm(before, assessment, now);
  const after = { ...before, granting: admissions, halted, doubt, alarmAt };
  // Only one of the runs that read this state gets past here with admissions.
  if (!isSameValue(before, after) && !(await store.rolloutStates.replace(stored, after))) return [{ again: message }];
  const subject = { delivery, rollout: name };
  const { app, uid } = assessment.haltedBy ?? {};
  if (halted && halted !== before.halted)
    await report({ event: 'rollout halted', ...subject, app, uid, cause: halted });
  if (doubt && !before.doubt) await report({ event: 'rollout in doubt', ...subject, cause: doubt.cause });
  if (admissions[0])
    await report({ event: 'admitted', ...subject, stage: admissions[0].stage, applications: admissions.length });
  await admit(context, admissions, chain);
  await restage(store, finished, { kind: 'retired', left: false });

  const concernsStatuses = settings.commitStatus && (halted !== before.halted || finished.length > 0);
  await outbox.send([
    // The next run makes any further admissions, and sets the alarm for these ones' time-out.
    ...(admissions.length > 0 ? [next] : []),
    ...(concernsStatuses ? statusMessages(valuesOf(await store.reports.all()), chain) : []),
  ]);
  const wake = { ...next, hops: message.hops };
  return [
    ...(alarmAt && alarmAt !== before.alarmAt ? [{ wake, inSeconds: (alarmAt - now) / 1000 }] : []),
    ...(!ready || doubt ? [{ again: message }] : []),
  ];
}

interface Members {
  records: AppRecord[];
  /** A cursor is left out if plan wrote it at any time during the read. */
  cursorOf: CursorOf;
  /** Why the records are incomplete, if they are. */
  unreadable?: string;
}

async function readMembers(store: Store, uids: string[]): Promise<Members> {
  const versions = new Map((await store.cursors.all()).map(({ id, version }) => [id, version]));
  const stored = await store.records.getMany(uids);
  const unchanged = (await store.cursors.all()).filter(({ id, version }) => versions.get(id) === version);
  const damaged = stored.find(({ version, value }) => version > 0 && !value);
  const unreadable = damaged && `this release cannot read the record of its member ${damaged.id}`;
  return { records: valuesOf(stored), cursorOf: cursorsIn(unchanged), unreadable };
}

async function admit({ store, outbox, clock }: ApplyContext, admissions: Admission[], chain: Chain): Promise<void> {
  const at = clock.now();
  const admitted = await storeEvents(
    store,
    admissions.map(({ uid, target, stage }) => ({ uid, target, event: { kind: 'admitted', stage, at } })),
  );
  await outbox.send(admitted.map((record) => applyMessageFor(record, chain)));
}
