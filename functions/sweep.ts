import type { ScheduledEvent } from 'aws-lambda';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { baseContext } from '../lib/pipeline/context.js';
import { kubernetesEvents } from '../lib/pipeline/kubernetes-events.js';
import { sweep } from '../lib/pipeline/sweep/sweep.js';

/** Lambda freezes whatever is left running. */
const EVENTS_PATIENCE_MS = 2000;

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const cluster = lambdaCluster();
const events = kubernetesEvents(cluster, worker);
const context = { ...baseContext({ ...worker, sinks: [events.sink] }), cluster };

export const handler = lambdaHandler<ScheduledEvent, void>(telemetry, async () => {
  await sweep(context, { leavesGaps: true }).finally(() => events.flush(EVENTS_PATIENCE_MS));
});
