import type { ScheduledEvent } from 'aws-lambda';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { baseContext } from '../lib/pipeline/context.js';
import { sweep } from '../lib/pipeline/sweep/sweep.js';

const telemetry = lambdaTelemetry();
const context = { ...baseContext(lambdaWorker(telemetry)), cluster: lambdaCluster() };

export const handler = lambdaHandler<ScheduledEvent, void>(telemetry, async () => {
  await sweep(context, { leavesGaps: true });
});
