import type { ScheduledEvent } from 'aws-lambda';
import { VARIABLES } from '../lib/common/names.js';
import { baseContext } from '../lib/gate/context.js';
import { kubernetesEvents } from '../lib/gate/kubernetes-events.js';
import { sweep } from '../lib/gate/sweep.js';
import { pacedTable } from '../lib/hosts/aws/paced-table.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';
import { lambdaHandler, lambdaTelemetry, requiredVariable } from '../lib/hosts/lambda/handler.js';
import { lambdaWorker } from '../lib/hosts/lambda/worker.js';

/** Lambda freezes whatever is left running. */
const EVENTS_PATIENCE_MS = 2000;
/** Time for the page that is under way at the deadline, for the indexes and for the checkpoint. */
const DEADLINE_MARGIN_MS = 20_000;

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const cluster = lambdaCluster();
const events = kubernetesEvents(cluster, worker);
const intervalMs = Number(requiredVariable(VARIABLES.sweepSeconds)) * 1000;
const table = requiredVariable(VARIABLES.table);
// The sweep asks only whether there is a connection. Its role may not read the token.
const argo = lambdaArgo();
const context = { ...baseContext({ ...worker, argo, table: pacedTable(worker.table), sinks: [events.sink] }), cluster };

export const handler = lambdaHandler<ScheduledEvent, void>(telemetry, async (_, lambda) => {
  const deadline = Date.now() + lambda.getRemainingTimeInMillis() - DEADLINE_MARGIN_MS;
  await sweep({ ...context, deadline }, { intervalMs, table }).finally(() => events.flush(EVENTS_PATIENCE_MS));
});
