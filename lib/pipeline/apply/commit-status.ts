import { messageOf, RejectedError } from '../../core/errors.js';
import type { FollowUp } from '../../core/follow-up.js';
import type { StatusMessage } from '../../core/messages.js';
import { type AppRecord, awaitsItsStage } from '../../core/record/schema.js';
import type { RolloutView } from '../../core/rollout/assess.js';
import {
  type Fate,
  FOLLOWED_MS,
  fateOf,
  mayStillChange,
  type PushReport,
  type PushSubjects,
  statusOf,
} from '../../core/status/commit-status.js';
import { holdAfter, type StatusHold } from '../../core/status/status-hold.js';
import type { AppCache } from '../../gate/cache.js';
import { listProgress, progressView } from '../../gate/progress.js';
import type { ApplyContext } from '../context.js';
import { type Stored, valuesOf } from '../store/collection.js';
import { viewRollout } from '../store/rollouts.js';
import { reportId } from '../store/store.js';

const POSTING_TRIED_MS = 24 * 60 * 60 * 1000;
const POSTING_TAKES_MS = 45_000;

/** Posts a commit's status if that has changed, and closes its report once it cannot change any more. */
export async function postStatus(context: ApplyContext, message: StatusMessage): Promise<FollowUp[]> {
  const { store, settings, clock } = context;
  const { reports, reportSubjects, statusHolds } = store;
  const stored = await reports.get(reportId(message));
  const report = stored.value;
  if (!report) return [];
  const again = [{ again: message }];
  // Another ref may reach the commit at any moment, and its report must then stay open.
  const close = async (read: Stored<PushReport>): Promise<FollowUp[]> =>
    (await reports.remove(read)) ? [] : [{ again: message, news: true }];

  const now = clock.now();
  if (now < (report.postingUntil ?? 0)) return again;
  const subjects = (await reportSubjects.get(stored.id)).value;
  if (!subjects || !settings.commitStatus || now - report.createdAt > FOLLOWED_MS) return close(stored);
  const { fates, replaced } = await readFates(context, subjects);
  // The fix takes the failed targets' place, which must not turn the broken commit green.
  if (report.posted === 'failure' && replaced) return close(stored);
  const total = Object.values(subjects.following).reduce((sum, count) => sum + count, 0);
  const status = statusOf(settings.installation, fates, total);
  // GitHub limits how much may be posted, so only a change of state is.
  if (status.state === report.posted) return mayStillChange(fates) ? again : close(stored);

  const { delivery, repo, commit } = message;
  const isTooOld = now - report.createdAt > POSTING_TRIED_MS;
  const hold = await statusHolds.get(repo);
  if (hold.value) {
    if (now < hold.value.until) return isTooOld ? close(stored) : afterHold(message, hold.value, now);
    if (!(await statusHolds.replace(hold, { ...hold.value, until: now + POSTING_TAKES_MS }))) return again;
  }

  const claimed = await reports.replace(stored, { ...report, postingUntil: now + POSTING_TAKES_MS });
  if (!claimed) return again;
  const release = (posted: PushReport['posted']): Promise<Stored<PushReport>> =>
    reports.update(stored.id, (known) => known && { ...known, posted, postingUntil: undefined }, claimed);
  try {
    await context.statuses.post(repo, commit, status);
  } catch (error) {
    // What GitHub has against this one status holds up no other.
    const held = error instanceof RejectedError ? undefined : await holdRepository(context, repo, error);
    if (!held || held.isNews)
      await context.report({ event: 'status not posted', delivery, repo, commit, cause: messageOf(error) });
    if (!held || isTooOld) return close(claimed);
    // The post may have arrived all the same, so whatever holds next is posted.
    await release(report.posted === 'failure' ? 'failure' : undefined);
    return afterHold(message, held.hold, clock.now());
  }
  if (hold.value && (await statusHolds.remove(await statusHolds.get(repo))))
    await context.report({ event: 'statuses recovered', repo });
  const released = await release(status.state);
  const hasNewSubjects = released.version !== claimed.version + 1;
  return hasNewSubjects || mayStillChange(fates) ? [{ again: message, news: hasNewSubjects }] : close(released);
}

async function holdRepository(
  { store, clock }: ApplyContext,
  repo: string,
  error: unknown,
): Promise<{ hold: StatusHold; isNews: boolean }> {
  const before = await store.statusHolds.get(repo);
  const hold = holdAfter(error, before.value, clock.now());
  // Of runs that fail together, one writes the hold and warns.
  const written = await store.statusHolds.replace(before, hold, Math.ceil((hold.until + FOLLOWED_MS) / 1000));
  return { hold, isNews: written !== undefined && before.value?.refused !== hold.refused };
}

/** A refusal is left to the sweep. */
function afterHold(message: StatusMessage, { refused, until }: StatusHold, now: number): FollowUp[] {
  return refused ? [] : [{ again: message, notBeforeSeconds: (until - now) / 1000 }];
}

async function readFates(
  context: ApplyContext,
  { decisions }: PushSubjects,
): Promise<{ fates: Fate[]; replaced: boolean }> {
  const records = await context.store.records.getMany(decisions.map(({ uid }) => uid));
  const present = valuesOf(records.filter(({ value }, index) => value?.target.number === decisions[index]?.number));
  const presentUids = new Set(present.map(({ uid }) => uid));
  const others = decisions.filter((_, index) => records[index]?.version === 0);
  const caches = others[0] ? await context.store.appCaches.getMany(others.map(({ uid }) => uid)) : [];
  const guarded = valuesOf(caches.filter(({ value }, index) => value?.decision?.number === others[index]?.number));
  for (const { uid } of guarded) presentUids.add(uid);
  const gone = decisions.filter(({ uid }) => !presentUids.has(uid));
  const blocked = await blockedAmong(context, present.filter(awaitsItsStage));
  const fates = [
    ...present.map(({ uid, target, rollouts }) => (blocked.has(uid) ? 'blocked' : fateOf(target, rollouts.length > 0))),
    ...(await guardedFates(context, guarded)),
    ...(await context.store.decisionLog.find(gone)).map((entry) => fateOf(entry, false)),
  ];
  return { fates, replaced: gone.length > 0 };
}

async function guardedFates(context: ApplyContext, caches: AppCache[]): Promise<Fate[]> {
  const progress = caches.some(({ rollout }) => rollout) ? await listProgress(context) : [];
  const rollouts = valuesOf(await context.store.rollouts.getMany(progress.map(({ spec }) => spec.rollout)));
  const views = progress.flatMap(({ spec }) =>
    rollouts
      .filter(({ name }) => name === spec.rollout)
      .map((rollout) => progressView(rollout, spec, context.clock.now())),
  );
  const stagings = new Map(views.flatMap(({ members }) => members.map(({ uid, target }) => [uid, target.staging])));
  const blocked = blockedIn(views);
  return caches.map(({ uid, decision }) => {
    const staging = stagings.get(uid);
    return blocked.has(uid) ? 'blocked' : fateOf({ end: decision?.end, staging }, staging !== undefined);
  });
}

/** UIDs. The stored halt only says where to look: the commit in question may be the fix. */
async function blockedAmong({ store, clock }: ApplyContext, waiting: AppRecord[]): Promise<Set<string>> {
  const names = new Set(waiting.flatMap(({ rollouts }) => rollouts.map(({ rollout }) => rollout)));
  const halted = (await store.rolloutStates.getMany([...names])).filter(({ value }) => value?.halted !== undefined);
  const rollouts = valuesOf(await store.rollouts.getMany(halted.map(({ id }) => id)));
  return blockedIn(await Promise.all(rollouts.map((rollout) => viewRollout(store, rollout, clock.now()))));
}

function blockedIn(views: RolloutView[]): Set<string> {
  const stages = views.flatMap(({ assessment }) => assessment?.stages ?? []);
  return new Set(stages.flatMap(({ blocked }) => blocked.map(({ record }) => record.uid)));
}
