// What bears on all else that a command says: the state of the whole installation, and what the command could not see.

import { memoize } from '../../common/collections.js';
import type { Problem } from '../../common/errors.js';
import { firstFew, plural, sentence } from '../../common/text.js';
import { ago, duration } from '../../common/time.js';
import { type Holds, spellingsOf, whoAndWhy } from '../hold/holds.js';
import { linkSentences } from '../links/records.js';
import { idleProblem, OLD_DRIFT_MS } from '../sweeping/report.js';
import { type Undelivered, webhookProblem } from '../webhook/missed.js';
import type { Census } from './census.js';
import { isPaused, type Overview } from './overview.js';

const SWEEP_OVERDUE_MS = 5 * 60 * 1000;
const LONGEST_INTERVAL_MS = 60 * 60 * 1000;
const NAMES_SHOWN = 3;

/** Whether each makes the command exit with 1. A pause was asked for, and a missing kubeconfig is the caller's own. */
const IS_PROBLEM = {
  'guard-missing': true,
  'guard-alone': true,
  'link-broken': true,
  'sweep-failed': true,
  'sweep-overdue': true,
  'sweep-gap': true,
  'nothing-served': true,
  'webhook-broken': true,
  'set-unserved': true,
  'unreadable-records': true,
  'more-problems': true,
  paused: false,
  'dry-run': false,
  'no-webhook': false,
  'set-unwatched': false,
  'stray-hold': false,
  'old-drift': false,
  'guard-unread': false,
  'no-table': false,
  'no-cluster': false,
  'other-cluster': false,
} as const;

export interface Notice {
  code: keyof typeof IS_PROBLEM;
  message: string;
}

export function isProblem({ code }: Notice): boolean {
  return IS_PROBLEM[code];
}

/** `unguarded`: why the guard is not in force. */
export function noticesOf(overview: Overview, unguarded: Problem | undefined): Notice[] {
  const { report, controls, now } = overview;
  const notices: Notice[] = [];
  const add = (code: Notice['code'], message: string): void => void notices.push({ code, message });

  if (unguarded) add('guard-missing', `${sentence(unguarded.message)} ${sentence(unguarded.fix)}`);
  for (const link of overview.brokenLinks) {
    if (!unguarded || link.link !== 'guard') add('link-broken', linkSentences(link));
  }
  if (isPaused(overview)) {
    const { changedAt, ...note } = controls?.pause ?? {};
    add(
      'paused',
      `PAUSED${changedAt ? ` ${ago(changedAt, now)}` : ''}${whoAndWhy(note)}. Nothing is written until "pathgate resume".`,
    );
  }
  if (report?.dryRun) add('dry-run', 'DRY RUN: pathgate decides, and writes nothing to the cluster.');
  notices.push(...sweepNotices(overview));
  const { aliveUntil = '', repositories = [] } = controls?.guard?.spec ?? {};
  if (!report?.dryRun && repositories[0] && Date.parse(aliveUntil) < now) {
    add(
      'guard-alone',
      `The guard took pathgate to be down ${ago(Date.parse(aliveUntil), now)}. Argo CD's poll now deploys to the Applications without drift, and the others wait. Check that pathgate runs, and may patch Applications.`,
    );
  }
  for (const { namespace, cause } of report?.gaps ?? []) {
    add(
      'sweep-gap',
      `The last sweep left out the namespace ${namespace}, so new and edited Applications there go unnoticed: ${cause}`,
    );
  }
  for (const repo of report?.unwatched ?? []) {
    add(
      'sweep-gap',
      `What is left of GitHub's allowance is kept for pushes, so lost deliveries and new or edited Applications of ${repo} go unnoticed until it is renewed. Give pathgate credentials of its own.`,
    );
  }
  for (const { namespace, set, cause } of report?.sets?.gaps ?? []) {
    if (set) add('set-unwatched', `A generator of the ApplicationSet ${set} waits for Argo CD's poll: ${cause}.`);
    else add('set-unserved', `New and edited ApplicationSets in ${namespace} go unnoticed: ${cause}`);
  }
  for (const trouble of report?.sets?.troubles ?? []) add('set-unserved', trouble);
  return notices;
}

/** One at most. A failure that no later sweep has repeated is not the present cause, so it is not shown. */
function sweepNotices({ report, sweepFailure: failure, brokenLinks, store, now }: Overview): Notice[] {
  const last = report ? `The last whole sweep ended ${ago(report.at, now)}` : 'No sweep has finished yet';
  const stale = `${last}, so this may be out of date.`;
  if (failure && now - failure.at <= failure.intervalMs + SWEEP_OVERDUE_MS) {
    const unsaid = failure.causes.filter((cause) => !brokenLinks.some(({ message }) => message === cause));
    const causes = unsaid[0] ? unsaid.map(sentence).join(' ') : 'The cause is the broken link.';
    return [{ code: 'sweep-failed', message: `The sweep failed ${ago(failure.at, now)}. ${causes} ${stale}` }];
  }
  // Sweeps may be set far apart, so the gap between the last two counts as well.
  if (report && now - report.at <= Math.min(report.afterMs ?? 0, LONGEST_INTERVAL_MS) + SWEEP_OVERDUE_MS) return [];
  const cause = store
    ? 'The table has no recent error, so pathgate may not be running, or may not reach the table.'
    : 'The cause may be in the table, which was not read.';
  return [{ code: 'sweep-overdue', message: `${stale} ${cause} Run "pathgate check".` }];
}

/** For `status`. Repositories with the same cure share a notice. */
export function webhookNotices({ undelivered, report, now }: Overview): Notice[] {
  const groups = new Map<string, Undelivered[]>();
  for (const one of undelivered) memoize(groups, one.isForeign ? 'foreign' : (one.renamedTo ?? ''), () => []).push(one);
  return [...groups.values()].map((group): Notice => {
    const repos = firstFew(
      group.map(({ repo }) => repo),
      NAMES_SHOWN,
    );
    const lead = `For ${duration(now - Math.min(...group.map(({ since }) => since)))}, only the sweep has found the pushes to ${repos}`;
    const [first] = group;
    if (!first || first.isForeign)
      return {
        code: 'no-webhook',
        message: `${lead}. That is usual for someone else's public repository. Give one of your own a webhook.`,
      };
    const { message, fix } = webhookProblem(first, report?.table !== undefined);
    return { code: 'webhook-broken', message: `${lead}: ${message}. ${sentence(fix)}` };
  });
}

/** For `status` and `explain`, which read both the table and the cluster if they can. */
export function partialViewNotices(overview: Overview): Notice[] {
  const { store, cluster, noTable, noCluster, isGuardHidden, report } = overview;
  const notices: Notice[] = [];
  const add = (code: Notice['code'], message: string): void => void notices.push({ code, message });
  if (!cluster)
    add(
      'no-cluster',
      `Deployed commits, health, drift, rollbacks and rollouts are not shown: the cluster was not read. ${noCluster}`,
    );
  if (cluster && isGuardHidden) {
    add(
      'guard-unread',
      'Rollouts are not shown, and the pause is as the last sweep saw it: the Guard was not read. That needs the rights of "pathgate install --on-call".',
    );
  }
  if (store) return notices;
  const { problems = 0, waiting = 0 } = report?.findings?.omitted ?? {};
  const unseen =
    waiting > 0 ? ` A change waits for ${plural(waiting, 'more Application')}, which may not be shown as waiting.` : '';
  add(
    'no-table',
    `This goes by the cluster and the last sweep. Heads and decisions are only in the table.${unseen} ${noTable}`,
  );
  if (problems > 0)
    add(
      'more-problems',
      `The last sweep found ${plural(problems, 'more problem')} than it could name, and some may be missing here. The table has them all.`,
    );
  return notices;
}

/** Without a report, the installation's settings are not known, so nobody can tell what it should serve. */
export function idleNotices({ report }: Overview, census: Census | undefined): Notice[] {
  const idle = report && idleProblem(report, census);
  return idle ? [{ code: 'nothing-served', message: `${idle.message}. ${sentence(idle.fix)}` }] : [];
}

export function oldDriftFix(app: string): string {
  return `commit what "pathgate drift ${app} --patch" prints, or sync it by hand to go back to what Git says`;
}

/** For `status`. It goes by the last sweep, so a kubeconfig is enough. */
export function oldDriftNotices({ report, now }: Overview): Notice[] {
  const { apps = [], count = 0 } = report?.findings?.oldDrift ?? {};
  const [oldest] = apps;
  if (!oldest) return [];
  if (count === 1) return oldDriftOf(oldest.app, oldest.since, now);
  const names = firstFew(
    apps.map(({ app }) => app),
    NAMES_SHOWN,
    count,
  );
  const message = `${names} have had drift for over ${duration(OLD_DRIFT_MS)}, the first for ${duration(now - oldest.since)}. For each, ${oldDriftFix('<app>')}.`;
  return [{ code: 'old-drift', message }];
}

export function oldDriftOf(app: string, since: number | undefined, now: number): Notice[] {
  if (since === undefined || now < since + OLD_DRIFT_MS) return [];
  const message = `${app} has had drift for ${duration(now - since)}. ${sentence(oldDriftFix(app))}`;
  return [{ code: 'old-drift', message }];
}

export function unreadableCaches(count: number): Notice {
  const message = `This release cannot read what the table has on ${plural(count, 'Application')}. Use the installation's release.`;
  return { code: 'unreadable-records', message };
}

export function otherCluster(finding: string): Notice {
  const cause =
    "Either your kubeconfig names another cluster than the installation's, or the last sweep is out of date.";
  return { code: 'other-cluster', message: `${finding} ${cause}` };
}

/** A mistake in a name holds nothing, and would otherwise show nowhere. It may also be another installation's. */
export function strayHolds(holds: Holds | undefined, apps: Iterable<string>): Notice[] {
  const served = new Set([...apps].flatMap(spellingsOf));
  return (holds?.inForce ?? []).flatMap(({ kind, names, hold }): Notice[] => {
    const strays = kind === 'hold' && names !== 'everything' ? names.filter((name) => !served.has(name)) : [];
    const message = `The hold in the ConfigMap ${hold.configMap} names ${firstFew(strays, NAMES_SHOWN)}, which this installation does not serve. Correct the name, or end it with "pathgate unhold".`;
    return strays.length > 0 ? [{ code: 'stray-hold', message }] : [];
  });
}
