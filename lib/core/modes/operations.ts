import { revisionsIn } from '../argocd/sources.js';
import { type ActiveOperation, byAutomation, byPathgate, waitsToRetry } from '../argocd/status.js';
import { shortSha } from '../git/objects.js';
import { type WaitStep, type WriteStep, wait } from '../record/step.js';
import { clipped } from '../util/clipped.js';

// What `pin` and `sync` do about an operation that is pending or running.

/** Only a retry that pathgate or auto-sync started, and only between attempts, when nothing is being applied. */
export function mayBeEnded(active: ActiveOperation): boolean {
  const automated = byAutomation(active.operation.initiatedBy) && byAutomation(active.state?.operation?.initiatedBy);
  return automated && waitsToRetry(active);
}

export function terminateStep({ operation }: ActiveOperation): WriteStep {
  return {
    kind: 'write',
    write: 'terminate',
    detail: `ended the failing sync of ${revisionsIn(operation.sync).map(shortSha).join(', ')}`,
    patch: { status: { operationState: { phase: 'Terminating' } } },
  };
}

/** Waits for the sync of the present target. */
export function awaitSync(active: ActiveOperation): WaitStep {
  if (!active.state) return wait('Argo CD to start the sync');
  if (!waitsToRetry(active)) return wait('the sync to finish', { ran: true });
  const failing = clipped(active.state.message ?? 'the sync failed');
  return wait(`a retry of the sync: ${failing}`, { ran: true, failing });
}

export function awaitOther({ operation }: ActiveOperation): WaitStep {
  const { initiatedBy } = operation;
  if (byPathgate(initiatedBy)) return wait('an earlier sync to finish');
  return wait(
    `an operation by ${initiatedBy?.username ?? (initiatedBy?.automated ? 'auto-sync' : 'someone')} to finish`,
  );
}
