// A sync that keeps hand edits is pathgate's to start, as soon as Argo CD has compared the change. A queue delays by whole
// seconds, which is longer than that often takes. So a handler with nothing else to do reads the Application meanwhile.

import { setTimeout as sleep } from 'node:timers/promises';
import { ANNOTATIONS } from '../argocd/annotations.js';
import { splitName } from '../argocd/application.js';
import { UnavailableError } from '../common/errors.js';
import { fieldsOf, metadataOf } from '../common/values.js';
import { type ApplyContext, isOutOfTime } from './context.js';
import type { ReconcileMessage, Requeue } from './messages.js';
import { reconcile } from './reconcile.js';

/** About 2 s in all. Each is a small share of the time so far, and so is what it can add to a deployment. */
const PAUSES_MS = [40, 40, 40, 40, 40, 40, 40, 50, 60, 70, 80, 100, 120, 150, 180, 220, 300, 400];

/** Whether no other work waits for this handler. */
export type IsIdle = () => boolean;

/** `requeues` are what `reconcile` has just answered to the message. Gives what is left to requeue. */
export async function awaitRefresh(
  context: ApplyContext,
  message: ReconcileMessage,
  requeues: Requeue[],
  isIdle: IsIdle,
): Promise<Requeue[]> {
  const [asked] = requeues;
  const isFirstTry = !(message.swept ?? message.looks ?? message.slow);
  if (!isFirstTry || !asked || !('awaitsRefresh' in asked) || !asked.awaitsRefresh) return requeues;
  return (await refreshEnds(context, message, isIdle)) ? reconcile(context, message) : requeues;
}

async function refreshEnds(context: ApplyContext, { app }: ReconcileMessage, isIdle: IsIdle): Promise<boolean> {
  try {
    for (const pause of PAUSES_MS) {
      if (!isIdle() || isOutOfTime(context)) break;
      await sleep(pause);
      const { annotations } = metadataOf(await context.cluster.getApplication(...splitName(app)));
      if (!(ANNOTATIONS.refresh in fieldsOf(annotations))) return true;
    }
  } catch (error) {
    // The requeued reconcile meets the outage too, and reports it.
    if (!(error instanceof UnavailableError)) throw error;
  }
  return false;
}
