import { REFUSAL_LEAD } from '../../lib/argocd/status.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { applyContext } from '../../lib/gate/context.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { guardObjects } from '../../lib/gate/guard/manifests.js';
import { VERDICTS } from '../../lib/gate/guard/policy.js';
import { serves } from '../../lib/gate/guard/settings.js';
import { type ClusterObjects, memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { heldQueues } from '../../lib/hosts/memory/held-queues.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';

/** A cluster in memory after `pathgate install`: it has a Guard, and answers a probe as the policy would. */
export async function guardedCluster(objects: ClusterObjects = {}, settings = DEFAULT_SETTINGS) {
  const cluster = memoryCluster(objects);
  const guard = guardObjects(settings).at(-1);
  await cluster.putOwn('guards', { ...guard, metadata: { ...guard.metadata, uid: 'uid-guard' } });
  cluster.tryPatchApplication = async (namespace, name) => {
    const { spec } = (await cluster.getOwn('guards', settings.argocdNamespace, settings.installation)) ?? {};
    const app = await cluster.getApplication(namespace, name);
    if (!spec || !app) return undefined;
    if (!serves(spec, app)) return REFUSAL_LEAD + VERDICTS.unserved;
    const isHeld = spec.holds?.some(({ applications = [name] }) =>
      applications.some((held) => held === name || held === `${namespace}/${name}`),
    );
    return REFUSAL_LEAD + VERDICTS[isHeld ? 'held' : spec.pause?.paused ? 'paused' : 'guarded'];
  };
  return cluster;
}

/** The pipeline's context over queues that the test empties, and a clock that it moves. `parts` replace any port. */
export function testContext(parts = {}, startAt = Date.now()) {
  const clock = { time: startAt, now: () => clock.time };
  const [sent, logs, metrics] = [[], [], {}];
  const broker = heldQueues(clock, (message) => sent.push(message));
  const logged = (level: string) => (message, fields) => void logs.push({ level, message, ...fields });
  const wiring = {
    clock,
    table: memoryTable(),
    queues: broker.queues,
    deadLetters: broker.deadLetters,
    log: { info: logged('info'), warn: logged('warn'), error: logged('error') },
    metrics: { record: (name, value) => Object.assign(metrics, { [name]: value }) },
    ...parts,
    settings: { ...DEFAULT_SETTINGS, ...parts.settings },
  };
  const context = applyContext(wiring);
  /** By queue. A test with previews adds theirs. */
  const handlers = { pushes: (batch) => handlePushes(context, batch) };
  const handle = (batch) => handlers[batch[0].queue]?.(batch) ?? handleDecisions(context, batch);

  return {
    ...{ context, clock, sent, logs, metrics, broker, wiring, handlers },
    table: wiring.table,
    store: context.store,
    buried: broker.buried,
    /** Forgets all that a warm function holds in memory. */
    coldStart: (renewed = {}) => Object.assign(context, applyContext({ ...wiring, ...renewed })),
    /** Hands one message to apply, as if it had been queued. */
    dispatch: (message: object) => handle([{ id: 'test', queue: 'decisions', body: JSON.stringify(message) }]),
    /** Handles messages, in batches as SQS gives them, until none is due within `seconds`. */
    async drain(seconds = 3600): Promise<void> {
      const until = clock.time + seconds * 1000;
      while (broker.nextDueAt() <= until) {
        const dueAt = broker.nextDueAt();
        clock.time = Math.max(clock.time, dueAt);
        const { queue } = broker.held.find((message) => message.dueAt === dueAt);
        await handle(broker.take((message) => message.queue === queue, 10));
      }
    },
  };
}
