import { messageOf, RejectedError, UnavailableError } from '../../common/errors.js';
import type { Stored } from '../../common/ports.js';
import type { ApplyContext, BaseContext } from '../context.js';
import { readControls } from '../controls.js';
import type { Chain, Requeue, StatusMessage } from '../messages.js';
import { viewsOf } from '../rollout/progress.js';
import type { AppCache } from '../table/cache.js';
import { valuesOf } from '../table/collection.js';
import { reportId } from '../table/store.js';
import { type Edits, withEdits } from './edits.js';
import {
  backOffAfter,
  type Fate,
  FOLLOWED_MS,
  fateOf,
  mayStillChange,
  type PushReport,
  type PushSubjects,
  type StatusBackOff,
  statusOf,
} from './status.js';

// A commit status has messages of its own, so that no failure of it holds up a deployment.

const WRITE_ATTEMPTS = 10;

interface PlannedPush {
  repo: string;
  commit: string;
  ref: string;
  total: number;
  /** The Applications that plan has fingerprinted. */
  examined: AppCache[];
}

export async function openReport(context: BaseContext, push: PlannedPush, chain: Chain): Promise<void> {
  if (!context.settings.commitStatus || context.settings.dryRun) return;
  const { repo, commit } = push;
  const { delivery } = chain;
  try {
    await addSubjects(context, push);
    const opened: PushReport = { v: 1, repo, commit, delivery, createdAt: context.clock.now() };
    // Written also if it is open, so that a run that is about to close it sees that there is more.
    await context.store.reports.update(reportId(push), (known) => ({ ...opened, ...known }));
    await context.outbox.send([{ ...chain, kind: 'status', repo, commit }]);
  } catch (error) {
    await context.report({ event: 'status not queued', delivery, repo, commit, cause: messageOf(error) });
  }
}

/**
 * `HEAD`, `main` and a tag reach one commit separately, so their decisions add up in an item that outlasts the report.
 */
async function addSubjects({ store, clock }: BaseContext, push: PlannedPush): Promise<void> {
  const { reportSubjects } = store;
  const caused = push.examined.flatMap(({ uid, app, decision }) =>
    decision?.commit === push.commit ? [{ uid, app, number: decision.number, createdAt: decision.createdAt }] : [],
  );
  for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
    const stored = await reportSubjects.get(reportId(push));
    const byUid = new Map([...(stored.value?.decisions ?? []), ...caused].map((decision) => [decision.uid, decision]));
    const following = { ...stored.value?.following, [push.ref]: push.total };
    const expiresAt = Math.ceil((clock.now() + FOLLOWED_MS) / 1000);
    if (await reportSubjects.replace(stored, { v: 1, following, decisions: [...byUid.values()] }, expiresAt)) return;
  }
  throw new UnavailableError('other runs keep writing its report');
}

const POSTING_TRIED_MS = 24 * 60 * 60 * 1000;
const POSTING_TAKES_MS = 45_000;

/** Posts a commit's status if that has changed, and closes its report once it cannot change any more. */
export async function postStatus(context: ApplyContext, message: StatusMessage): Promise<Requeue[]> {
  const { store, settings, clock } = context;
  const { reports, reportSubjects, statusHolds } = store;
  const stored = await reports.get(reportId(message));
  const report = stored.value;
  if (!report) return [];
  const again = [{ requeue: message }];
  // Another ref may reach the commit at any moment, and its report must then stay open.
  const close = async (read: Stored<PushReport>): Promise<Requeue[]> =>
    (await reports.remove(read)) ? [] : [{ requeue: message, news: true }];

  const now = clock.now();
  if (now < (report.postingUntil ?? 0)) return again;
  const subjects = (await reportSubjects.get(stored.id)).value;
  if (!subjects || !settings.commitStatus || now - report.createdAt > FOLLOWED_MS) return close(stored);
  const { fates, replaced, edits } = await readFates(context, subjects);
  // The fix takes the failed decisions' place, which must not turn the broken commit green.
  if (report.posted === 'failure' && replaced) return close(stored);
  const total = Object.values(subjects.following).reduce((sum, count) => sum + count, 0);
  const status = statusOf(settings.installation, fates, total);
  // GitHub limits how much may be posted, so only a change of state is.
  if (status.state === report.posted) return mayStillChange(fates) ? again : close(stored);

  const { delivery, repo, commit } = message;
  const isTooOld = now - report.createdAt > POSTING_TRIED_MS;
  const backOff = await statusHolds.get(repo);
  if (backOff.value) {
    if (now < backOff.value.until) return isTooOld ? close(stored) : afterBackOff(message, backOff.value, now);
    if (!(await statusHolds.replace(backOff, { ...backOff.value, until: now + POSTING_TAKES_MS }))) return again;
  }

  const claimed = await reports.replace(stored, { ...report, postingUntil: now + POSTING_TAKES_MS });
  if (!claimed) return again;
  const release = (posted: PushReport['posted']): Promise<Stored<PushReport>> =>
    reports.update(stored.id, (known) => known && { ...known, posted, postingUntil: undefined }, claimed);
  try {
    await context.statuses.post(repo, commit, { ...status, description: withEdits(status.description, edits) });
  } catch (error) {
    // What GitHub has against this one status holds up no other.
    const stopped = error instanceof RejectedError ? undefined : await backOffFrom(context, repo, error);
    if (!stopped || stopped.isNews)
      await context.report({ event: 'status not posted', delivery, repo, commit, cause: messageOf(error) });
    if (!stopped || isTooOld) return close(claimed);
    // The post may have arrived all the same, so whatever holds next is posted.
    await release(report.posted === 'failure' ? 'failure' : undefined);
    return afterBackOff(message, stopped.backOff, clock.now());
  }
  if (backOff.value && (await statusHolds.remove(await statusHolds.get(repo))))
    await context.report({ event: 'statuses recovered', repo });
  const released = await release(status.state);
  const hasNewSubjects = released.version !== claimed.version + 1;
  return hasNewSubjects || mayStillChange(fates) ? [{ requeue: message, news: hasNewSubjects }] : close(released);
}

async function backOffFrom(
  { store, clock }: ApplyContext,
  repo: string,
  error: unknown,
): Promise<{ backOff: StatusBackOff; isNews: boolean }> {
  const before = await store.statusHolds.get(repo);
  const backOff = backOffAfter(error, before.value, clock.now());
  // Of runs that fail together, one writes the back-off and warns.
  const written = await store.statusHolds.replace(before, backOff, Math.ceil((backOff.until + FOLLOWED_MS) / 1000));
  return { backOff, isNews: written !== undefined && before.value?.refused !== backOff.refused };
}

/** A refusal is left to the sweep. */
function afterBackOff(message: StatusMessage, { refused, until }: StatusBackOff, now: number): Requeue[] {
  return refused ? [] : [{ requeue: message, notBeforeSeconds: (until - now) / 1000 }];
}

/** `replaced`: a later decision has taken the place of one of these. `edits` are of those that have ended. */
async function readFates(
  context: ApplyContext,
  { decisions }: PushSubjects,
): Promise<{ fates: Fate[]; replaced: boolean; edits: Edits[] }> {
  const stored = await context.store.caches.getMany(decisions.map(({ uid }) => uid));
  const isCurrent = stored.map(({ value }, at) => value?.decision?.number === decisions[at]?.number);
  const caches = valuesOf(stored.filter((_, at) => isCurrent[at]));
  const earlier = await context.store.decisionLog.find(decisions.filter((_, at) => !isCurrent[at]));
  const views = caches.some(({ rollout }) => rollout) ? viewsOf(await readControls(context), context.clock.now()) : [];
  const members = new Map(views.flatMap(({ progress }) => progress.members.map((member) => [member.uid, member])));
  const blocked = new Set(
    views.flatMap(({ assessment }) => assessment?.stages.flatMap((stage) => stage.blocked.map(({ uid }) => uid)) ?? []),
  );
  function currentFate({ uid, decision }: AppCache): Fate {
    const { staging, since = 0 } = members.get(uid) ?? {};
    // The rollout has not seen this change yet. Its verdict is on the one before, which this one may fix.
    if (decision && !decision.end && since < decision.createdAt && staging?.change !== decision.commit)
      return 'pending';
    return blocked.has(uid) ? 'blocked' : fateOf(decision?.end, staging);
  }
  const fates = [
    ...caches.map(currentFate),
    ...earlier.map((entry) => (entry ? fateOf(entry.end, undefined) : 'superseded')),
  ];
  const edits = [...caches.map(({ decision }) => decision), ...earlier].flatMap((one) =>
    one?.end && one.end.outcome !== 'superseded' ? one : [],
  );
  return { fates, replaced: earlier.length > 0, edits };
}

/** The open commit statuses, without those whose repository is not to be posted to now. */
export async function reportsDue({ store, clock }: BaseContext): Promise<PushReport[]> {
  const reports = valuesOf(await store.reports.all());
  if (reports.length === 0) return [];
  const waiting = (await store.statusHolds.all()).filter(({ value }) => value && clock.now() < value.until);
  return reports.filter(({ repo }) => !waiting.some(({ id }) => id === repo));
}
