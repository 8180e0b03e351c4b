import { messageOf, UnavailableError } from '../core/errors.js';
import type { Chain, StatusMessage } from '../core/messages.js';
import type { CommitStatus } from '../core/ports.js';
import { type AppRecord, awaitsItsStage } from '../core/record/schema.js';
import {
  type Fate,
  fateOf,
  mayStillChange,
  type PushReport,
  type PushSubjects,
  statusOf,
} from '../core/status/commit-status.js';
import type { ApplyContext, BaseContext } from './context.js';
import { lookAgain, send } from './outbox.js';
import type { Stored } from './store/collection.js';
import { loggedDecisions } from './store/decision-log.js';
import { viewRollout } from './store/staging.js';
import { reportId, stateOf, valuesOf } from './store/store.js';

// One commit status for each push. It has messages of its own, so that no failure here holds up a deployment.

const DAY_MS = 24 * 60 * 60 * 1000;
const FOLLOWED_MS = 7 * DAY_MS;
const POSTING_TRIED_MS = DAY_MS;
const POSTING_TAKES_MS = 45_000;
const WRITE_ATTEMPTS = 10;

interface PlannedPush {
  repo: string;
  commit: string;
  ref: string;
  total: number;
  examined: AppRecord[];
}

export async function openReport(context: BaseContext, push: PlannedPush, chain: Chain): Promise<void> {
  if (!context.settings.commitStatus || context.settings.dryRun) return;
  const { repo, commit } = push;
  const { delivery } = chain;
  try {
    await addSubjects(context, push);
    const opened: PushReport = { v: 1, repo, commit, delivery, createdAt: context.clock.now() };
    // Written also if it is open, so that a run that is about to close it sees that there is more.
    await stateOf(context.table).reports.update(reportId(push), (known) => ({ ...opened, ...known }));
    await send(context, [{ ...chain, kind: 'status', repo, commit }]);
  } catch (error) {
    context.log.warn('could not queue a commit status', { delivery, repo, commit, cause: messageOf(error) });
  }
}

/** `HEAD`, `main` and a tag reach one commit separately, so the subjects outlast the report and add up. */
async function addSubjects({ table, clock }: BaseContext, push: PlannedPush): Promise<void> {
  const { reportSubjects } = stateOf(table);
  const caused = push.examined.flatMap(({ uid, app, target: { commit, number, createdAt } }) =>
    commit === push.commit ? [{ uid, app, number, createdAt }] : [],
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

/** Has each open status looked at once, after news that may concern it. */
export async function reviewReports(context: BaseContext, chain: Chain): Promise<void> {
  if (!context.settings.commitStatus) return;
  const reports = valuesOf(await stateOf(context.table).reports.all());
  await send(
    context,
    reports.map(({ repo, commit, delivery }) => ({ ...chain, kind: 'status', delivery, repo, commit, swept: true })),
  );
}

export async function postStatus(context: ApplyContext, message: StatusMessage): Promise<void> {
  const { reports, reportSubjects } = stateOf(context.table);
  const id = reportId(message);
  const stored = await reports.get(id);
  const report = stored.value;
  if (!report) return;
  const now = context.clock.now();
  if (now < (report.postingUntil ?? 0)) return lookAgain(context, message);
  const subjects = (await reportSubjects.get(id)).value;
  const isWanted = context.settings.commitStatus && now - report.createdAt <= FOLLOWED_MS;
  if (!subjects || !isWanted) return reports.remove(id);

  const { fates, replaced } = await readFates(context, subjects);
  // The fix takes the failed targets' place, which must not turn the broken commit green.
  if (report.posted === 'failure' && replaced) return reports.remove(id);
  const total = Object.values(subjects.following).reduce((sum, count) => sum + count, 0);
  const status = statusOf(context.settings.installation, fates, total);
  // GitHub limits how much may be posted, so only a change of state is.
  const posted = status.state === report.posted ? stored : await post(context, message, stored, report, status);
  if (!posted) return;
  if (mayStillChange(fates) || (await reports.get(id)).version !== posted.version) return lookAgain(context, message);
  await reports.remove(id);
}

/** Gives the report as it then is, or undefined if another look has been arranged. */
async function post(
  context: ApplyContext,
  message: StatusMessage,
  stored: Stored<PushReport>,
  report: PushReport,
  status: CommitStatus,
): Promise<Stored<PushReport> | undefined> {
  const { delivery, repo, commit } = message;
  const { reports } = stateOf(context.table);
  const now = context.clock.now();
  const claimed = await reports.replace(stored, { ...report, postingUntil: now + POSTING_TAKES_MS });
  if (!claimed) return void (await lookAgain(context, message));
  const release = (posted: PushReport['posted']): Promise<Stored<PushReport>> =>
    reports.update(stored.id, (known) => known && { ...known, posted, postingUntil: undefined }, claimed);

  try {
    await context.statuses.post(repo, commit, status);
  } catch (error) {
    context.log.warn('could not post a commit status', { delivery, repo, commit, cause: messageOf(error) });
    if (now - report.createdAt > POSTING_TRIED_MS) return void (await reports.remove(stored.id));
    // The post may have arrived all the same, so whatever holds next is posted.
    await release(report.posted === 'failure' ? 'failure' : undefined);
    if (error instanceof UnavailableError) await lookAgain(context, message, error.retryAfterSeconds);
    return undefined;
  }
  const released = await release(status.state);
  // More subjects came in meanwhile.
  return released.version === claimed.version + 1 ? released : void (await lookAgain(context, message));
}

async function readFates(
  context: ApplyContext,
  { decisions }: PushSubjects,
): Promise<{ fates: Fate[]; replaced: boolean }> {
  const records = await stateOf(context.table).records.getMany(decisions.map(({ uid }) => uid));
  const present = valuesOf(records.filter(({ value }, index) => value?.target.number === decisions[index]?.number));
  const presentUids = new Set(present.map(({ uid }) => uid));
  const gone = decisions.filter(({ uid }) => !presentUids.has(uid));
  const blocked = await blockedAmong(context, present.filter(awaitsItsStage));
  const fates = [
    ...present.map(({ uid, target, rollouts }) => (blocked.has(uid) ? 'blocked' : fateOf(target, rollouts.length > 0))),
    ...(await loggedDecisions(context.table, gone)).map((entry) => fateOf(entry, false)),
  ];
  return { fates, replaced: gone.length > 0 };
}

/** UIDs. The stored halt only says where to look: the commit in question may be the fix. */
async function blockedAmong({ table, clock }: ApplyContext, waiting: AppRecord[]): Promise<Set<string>> {
  const state = stateOf(table);
  const names = new Set(waiting.flatMap(({ rollouts }) => rollouts.map(({ rollout }) => rollout)));
  const halted = (await state.rolloutStates.getMany([...names])).filter(({ value }) => value?.halted !== undefined);
  const rollouts = valuesOf(await state.rollouts.getMany(halted.map(({ id }) => id)));
  const views = await Promise.all(rollouts.map((rollout) => viewRollout(table, rollout, clock.now())));
  const stages = views.flatMap(({ assessment }) => assessment?.stages ?? []);
  return new Set(stages.flatMap(({ blocked }) => blocked.map(({ record }) => record.uid)));
}
