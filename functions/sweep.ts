import type { ScheduledEvent } from 'aws-lambda';
import { pacedTable } from '../lib/adapters/aws/paced-table.js';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { requiredVariable } from '../lib/adapters/lambda/environment.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { VARIABLES } from '../lib/core/installation/resource-names.js';
import { baseContext } from '../lib/pipeline/context.js';
import { kubernetesEvents } from '../lib/pipeline/kubernetes-events.js';
import { sweep } from '../lib/pipeline/sweep/sweep.js';

/** Lambda freezes whatever is left running. */
const EVENTS_PATIENCE_MS = 2000;
/** Time for the page that is under way at the deadline, for the indexes and for the bookmark. */
const DEADLINE_MARGIN_MS = 20_000;

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const cluster = lambdaCluster();
const events = kubernetesEvents(cluster, worker);
const intervalMs = Number(requiredVariable(VARIABLES.sweepSeconds)) * 1000;
const context = { ...baseContext({ ...worker, table: pacedTable(worker.table), sinks: [events.sink] }), cluster };

export const handler = lambdaHandler<ScheduledEvent, void>(telemetry, async (_, lambda) => {
  const deadline = Date.now() + lambda.getRemainingTimeInMillis() - DEADLINE_MARGIN_MS;
  await sweep({ ...context, deadline }, { leavesGaps: true, intervalMs }).finally(() =>
    events.flush(EVENTS_PATIENCE_MS),
  );
});
