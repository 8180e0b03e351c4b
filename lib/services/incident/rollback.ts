import { type Application, appName, asApplication } from '../../core/argocd/application.js';
import { ForbiddenError, messageOf, RejectedError, UnavailableError } from '../../core/errors.js';
import { nextRollbackStep, type Rollback, type RollbackStep } from '../../core/rollback/next-step.js';
import { rollbackMarks } from '../../gate/hold.js';
import { announce, configFor, type OnCall } from './holds.js';

export type RollbackEnd = Extract<RollbackStep, { kind: 'succeeded' | 'failed' }>;

export interface Patience {
  /** Epoch milliseconds. */
  until: number;
  /** Resolves when it is time for the next look. `reason` completes "waiting for …". */
  pause(reason: string): Promise<void>;
}

/** Takes a held Application back, and follows Argo CD until it has a result. */
export async function rollBack(
  onCall: OnCall,
  known: Application,
  { plan, by }: Pick<Rollback, 'plan' | 'by'>,
  { until, pause }: Patience,
): Promise<RollbackEnd> {
  const { cluster, clock } = onCall;
  const { namespace, name, uid } = known.metadata;
  const { mode } = configFor(onCall, known);
  const rollback: Rollback = {
    plan,
    by,
    ...(mode === 'guard' && rollbackMarks(known, plan.from, by)),
    id: new Date(clock.now()).toISOString(),
    done: {},
  };

  async function look(): Promise<Exclude<RollbackStep, { kind: 'write' }>> {
    const app = asApplication(await cluster.getApplication(namespace, name));
    if (app?.metadata.uid !== uid) return { kind: 'failed', cause: 'the Application was deleted or replaced' };
    const step = nextRollbackStep(app, { ...configFor(onCall, app), mode }, rollback, clock.now());
    if (step.kind !== 'write') return step;
    const result = await cluster.patchApplication(namespace, name, app.metadata.resourceVersion ?? '', step.patch);
    if (result === 'written') rollback.done = { ...rollback.done, ...step.done };
    return { kind: 'wait', reason: '' };
  }

  for (let reason = 'Argo CD'; ; await pause(reason)) {
    const step = await look().catch((error: unknown): Exclude<RollbackStep, { kind: 'write' }> => {
      const mayPass = error instanceof UnavailableError && !(error instanceof ForbiddenError);
      if (mayPass) return { kind: 'wait', reason: `the cluster: ${error.message}` };
      if (error instanceof ForbiddenError || error instanceof RejectedError)
        return { kind: 'failed', cause: messageOf(error) };
      throw error;
    });
    if (step.kind === 'succeeded' && step.synced && plan.drift && !plan.drift.doubt) {
      await announce(onCall, { event: 'overwrote drift', app: appName(known), uid, commit: plan.to[0], ...plan.drift });
    }
    if (step.kind !== 'wait') return step;
    reason = step.reason || reason;
    if (clock.now() >= until) return { kind: 'failed', cause: `it is still waiting for ${reason}` };
  }
}
