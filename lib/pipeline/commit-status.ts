import { type Fate, fateOf, type PushSubjects, statusOf } from '../core/commit-status.js';
import { messageOf, UnavailableError } from '../core/errors.js';
import type { Chain, StatusMessage } from '../core/messages.js';
import { type AppRecord, awaitsItsStage } from '../core/record.js';
import type { ApplyContext, BaseContext } from './context.js';
import { lookAgain, send } from './outbox.js';
import { loggedDecisions } from './state/decision-log.js';
import { reportId, stateOf, valuesOf } from './state/state.js';

// One commit status for each push. It has messages of its own, so that no failure here holds up a deployment.

const DAY_MS = 24 * 60 * 60 * 1000;
const FOLLOWED_MS = 7 * DAY_MS;
const POSTING_TRIED_MS = DAY_MS;

interface PlannedPush {
  repo: string;
  commit: string;
  ref: string;
  total: number;
  examined: AppRecord[];
}

export async function openReport(context: BaseContext, push: PlannedPush, chain: Chain): Promise<void> {
  if (!context.settings.commitStatus || context.settings.dryRun) return;
  const { repo, commit, ref, total } = push;
  const { reports, reportSubjects } = stateOf(context.table);
  const id = reportId(push);
  const caused = push.examined.flatMap(({ uid, app, target }) =>
    target.commit === commit ? [{ uid, app, number: target.number, createdAt: target.createdAt }] : [],
  );
  try {
    // `HEAD` and `main` reach the same commit separately.
    await reportSubjects.update(id, (known) => ({
      v: 1,
      following: { ...known?.following, [ref]: total },
      decisions: [
        ...new Map([...(known?.decisions ?? []), ...caused].map((decision) => [decision.uid, decision])).values(),
      ],
    }));
    await reports.update(
      id,
      (known) => known ?? { v: 1, repo, commit, delivery: chain.delivery, createdAt: context.clock.now() },
    );
    await send(context, [{ ...chain, kind: 'status', repo, commit }]);
  } catch (error) {
    context.log.warn('could not queue a commit status', {
      delivery: chain.delivery,
      repo,
      commit,
      cause: messageOf(error),
    });
  }
}

export async function postStatus(context: ApplyContext, message: StatusMessage): Promise<void> {
  const { delivery, repo, commit } = message;
  const { reports, reportSubjects } = stateOf(context.table);
  const id = reportId(message);
  const [stored, { value: subjects }] = await Promise.all([reports.get(id), reportSubjects.get(id)]);
  const report = stored.value;
  if (!report) return;
  const age = context.clock.now() - report.createdAt;
  const close = async (): Promise<void> => {
    await reportSubjects.remove(id);
    await reports.remove(id);
  };
  if (!subjects || age > FOLLOWED_MS || !context.settings.commitStatus) return close();

  const { fates, blocked } = await readFates(context, subjects);
  const total = Object.values(subjects.following).reduce((sum, count) => sum + count, 0);
  const status = statusOf(context.settings.installation, fates, total, blocked);
  // GitHub limits how much may be posted, so only a change of state is.
  if (status.state !== report.posted) {
    try {
      await context.statuses.post(repo, commit, status);
    } catch (error) {
      context.log.warn('could not post a commit status', { delivery, repo, commit, cause: messageOf(error) });
      if (age > POSTING_TRIED_MS) return close();
      return error instanceof UnavailableError ? lookAgain(context, message, error.retryAfterSeconds) : undefined;
    }
    await reports.replace(stored, { ...report, posted: status.state });
  }
  return fates.includes('pending') ? lookAgain(context, message) : close();
}

async function readFates(
  { table }: ApplyContext,
  { decisions }: PushSubjects,
): Promise<{ fates: Fate[]; blocked: boolean }> {
  const state = stateOf(table);
  const records = await state.records.getMany(decisions.map(({ uid }) => uid));
  const present = valuesOf(records.filter(({ value }, index) => value?.target.number === decisions[index]?.number));
  const presentUids = new Set(present.map(({ uid }) => uid));
  const replaced = await loggedDecisions(
    table,
    decisions.filter(({ uid }) => !presentUids.has(uid)),
  );

  const holding = new Set(
    present.filter(awaitsItsStage).flatMap(({ rollouts }) => rollouts.map(({ rollout }) => rollout)),
  );
  const holders = valuesOf(await state.rolloutStates.getMany([...holding]));
  return {
    fates: [
      ...present.map(({ target, rollouts }) => fateOf(target, rollouts.length > 0)),
      ...replaced.map((entry) => fateOf(entry, false)),
    ],
    blocked: holders.some(({ halted }) => halted !== undefined),
  };
}
