import type { Heartbeat } from '../../core/installation/state.js';
import { ago } from '../../core/util/duration.js';
import { HEARTBEAT_ID, readPause, type Store } from '../../pipeline/store/store.js';

const SWEEP_OVERDUE_MS = 5 * 60 * 1000;
const LONGEST_INTERVAL_MS = 60 * 60 * 1000;

/** Something about the whole installation, or about what the command could see, that bears on all else it says. */
export interface Notice {
  code:
    | 'paused'
    | 'dry-run'
    | 'sweep-overdue'
    | 'sweep-gap'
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
  heartbeat?: Heartbeat;
  notices: Notice[];
}

export async function readCondition(store: Store, now: number): Promise<Condition> {
  const [{ paused, changedAt, by, reason }, { value: heartbeat }, refusals] = await Promise.all([
    readPause(store),
    store.heartbeat.get(HEARTBEAT_ID),
    store.eventRefusals.all(),
  ]);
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
  if (heartbeat?.resting) {
    const message = `Work on ${heartbeat.resting.join(', ')} kept ending the process, so it is left undone for up to an hour. Mend the cause, such as too little memory, and restart serve.`;
    notices.push({ code: 'resting', message });
  }
  if (refusals[0]) {
    const message = `The cluster refused pathgate's last Kubernetes Event in ${refusals.map(({ id }) => id).join(', ')}. Deployments go on. Apply what "pathgate rbac" prints.`;
    notices.push({ code: 'events-refused', message });
  }
  return { paused, heartbeat, notices };
}

/** A pause and a dry run were asked for, and a missing kubeconfig is the caller's own. */
export function isProblem({ code }: Notice): boolean {
  return ['sweep-overdue', 'sweep-gap', 'resting', 'unreadable-records', 'holds-ignored'].includes(code);
}

export function otherCluster(finding: string): Notice {
  const cause =
    "Either your kubeconfig names another cluster than the installation's, or the last sweep is out of date.";
  return { code: 'other-cluster', message: `${finding} ${cause}` };
}
