import { messageOf, UnavailableError } from '../../core/errors.js';
import type { Chain } from '../../core/messages.js';
import type { AppRecord, Target } from '../../core/record/schema.js';
import { FOLLOWED_MS, type PushReport } from '../../core/status/commit-status.js';
import type { BaseContext } from '../context.js';
import { reportId } from '../store/store.js';

// A commit status has messages of its own, so that no failure of it holds up a deployment.

const WRITE_ATTEMPTS = 10;

/** An Application that plan has looked at, with its latest decision. */
export interface Examined extends Pick<AppRecord, 'uid' | 'app' | 'problem'> {
  target?: Pick<Target, 'commit' | 'number' | 'createdAt'>;
  /** Any commit may concern it. */
  isUnbounded: boolean;
}

interface PlannedPush {
  repo: string;
  commit: string;
  ref: string;
  total: number;
  examined: Examined[];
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

/** `HEAD`, `main` and a tag reach one commit separately, so the subjects outlast the report and add up. */
async function addSubjects({ store, clock }: BaseContext, push: PlannedPush): Promise<void> {
  const { reportSubjects } = store;
  const caused = push.examined.flatMap(({ uid, app, target }) =>
    target?.commit === push.commit ? [{ uid, app, number: target.number, createdAt: target.createdAt }] : [],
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
