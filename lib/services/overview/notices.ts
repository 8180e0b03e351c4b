import { troubleOf } from '../../core/application-set/record.js';
import type { Heartbeat, Pause, SetGap } from '../../core/installation/state.js';
import type { Problem } from '../../core/problem.js';
import { sentence } from '../../core/status/answer.js';
import { ago } from '../../core/util/duration.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { HEARTBEAT_ID, readPause, reposDownToReserve, type Store } from '../../pipeline/store/store.js';

const SWEEP_OVERDUE_MS = 5 * 60 * 1000;
const LONGEST_INTERVAL_MS = 60 * 60 * 1000;

/** Something about the whole installation, or about what the command could see, that bears on all else it says. */
export interface Notice {
  code:
    | 'guard-missing'
    | 'guard-alone'
    | 'progress-unread'
    | 'paused'
    | 'dry-run'
    | 'sweep-overdue'
    | 'sweep-gap'
    | 'set-unserved'
    | 'set-unwatched'
    | 'resting'
    | 'unreadable-records'
    | 'events-refused'
    | 'holds-unread'
    | 'holds-ignored'
    | 'stray-hold'
    | 'no-cluster'
    | 'owner-unread'
    | 'other-cluster';
  message: string;
}

export interface Condition {
  paused: boolean;
  pause: Pause;
  heartbeat?: Heartbeat;
  notices: Notice[];
}

export async function readCondition(store: Store, now: number): Promise<Condition> {
  const [pause, { value: heartbeat }, refusals, unwatched] = await Promise.all([
    readPause(store),
    store.heartbeat.get(HEARTBEAT_ID),
    store.eventRefusals.all(),
    reposDownToReserve(store, now),
  ]);
  const { paused, changedAt, by, reason } = pause;
  const notices: Notice[] = [];
  if (paused) {
    const how = `${changedAt ? ` ${ago(changedAt, now)}` : ''}${by ? ` by ${by}` : ''}${reason ? ` (${reason})` : ''}`;
    notices.push({ code: 'paused', message: `PAUSED${how}. Nothing is written until "pathgate resume".` });
  }
  if (heartbeat?.dryRun) {
    notices.push({ code: 'dry-run', message: 'DRY RUN: pathgate decides, and writes nothing to the cluster.' });
  }
  // Sweeps may be set far apart, so the gap between the last two counts as well.
  const usualMs = Math.min(heartbeat?.afterMs ?? 0, LONGEST_INTERVAL_MS);
  if (!heartbeat || now - heartbeat.at > usualMs + SWEEP_OVERDUE_MS) {
    const last = heartbeat ? `The last whole sweep ended ${ago(heartbeat.at, now)}` : 'No sweep has finished yet';
    const message = `${last}, so this may be out of date. Check that pathgate runs, and look for errors in its log.`;
    notices.push({ code: 'sweep-overdue', message });
  }
  for (const { namespace, app, cause } of heartbeat?.gaps ?? []) {
    const unseen = app
      ? `${app}, so edits to it go`
      : `the namespace ${namespace}, so new and edited Applications there go`;
    notices.push({ code: 'sweep-gap', message: `The last sweep left out ${unseen} unnoticed: ${cause}` });
  }
  for (const repo of unwatched) {
    const message = `What is left of GitHub's hourly allowance is kept for pushes, so lost deliveries and new or edited Applications of ${repo} go unnoticed until it is renewed. Give pathgate credentials of its own.`;
    notices.push({ code: 'sweep-gap', message });
  }
  if (heartbeat?.sets) notices.push(...(await setNotices(store, heartbeat.sets.gaps, paused || heartbeat.dryRun, now)));
  if (heartbeat?.resting) {
    const message = `Work on ${heartbeat.resting.join(', ')} kept ending the process, so it is left undone for up to an hour. Mend the cause, such as too little memory, and restart serve.`;
    notices.push({ code: 'resting', message });
  }
  if (refusals[0]) {
    const message = `The cluster refused pathgate's last Kubernetes Event in ${refusals.map(({ id }) => id).join(', ')}. Deployments go on. Apply what "pathgate rbac" prints.`;
    notices.push({ code: 'events-refused', message });
  }
  return { paused, pause, heartbeat, notices };
}

async function setNotices(store: Store, gaps: SetGap[], isStopped: boolean, now: number): Promise<Notice[]> {
  const ofGaps = gaps.map(({ namespace, set, cause }): Notice => {
    return set
      ? {
          code: 'set-unwatched',
          message: `A generator of the ApplicationSet ${set} waits for Argo CD's poll: ${cause}.`,
        }
      : { code: 'set-unserved', message: `New and edited ApplicationSets in ${namespace} go unnoticed: ${cause}` };
  });
  const ofRecords = valuesOf(await store.sets.all()).flatMap((record): Notice[] => {
    const trouble = troubleOf(record, now, isStopped)?.replace(/\.$/, '');
    const message = `Pushes to ${record.repo} may not reach the ApplicationSet ${record.set}: ${trouble}.`;
    return trouble ? [{ code: 'set-unserved', message }] : [];
  });
  return [...ofGaps, ...ofRecords];
}

/** A pause and a dry run were asked for, and a missing kubeconfig is the caller's own. */
export function isProblem({ code }: Notice): boolean {
  return [
    'guard-missing',
    'guard-alone',
    'sweep-overdue',
    'sweep-gap',
    'set-unserved',
    'resting',
    'unreadable-records',
    'holds-ignored',
  ].includes(code);
}

export function guardNotice({ message, fix }: Problem): Notice {
  return { code: 'guard-missing', message: `${sentence(message)} ${sentence(fix)}` };
}

export function otherCluster(finding: string): Notice {
  const cause =
    "Either your kubeconfig names another cluster than the installation's, or the last sweep is out of date.";
  return { code: 'other-cluster', message: `${finding} ${cause}` };
}
