import { SNSClient } from '@aws-sdk/client-sns';
import type { Context, ScheduledEvent } from 'aws-lambda';
import { NO_WEBHOOK, VARIABLES } from '../lib/common/names.js';
import { baseContext } from '../lib/gate/context.js';
import { tryLink } from '../lib/gate/links/link.js';
import { proveLinks } from '../lib/gate/links/prove.js';
import { proveAndStore, repeatProofs } from '../lib/gate/links/repeat.js';
import { asLinkRequest, type Description } from '../lib/gate/links/requests.js';
import { proveSchedule } from '../lib/gate/links/schedule.js';
import { kubernetesEvents } from '../lib/gate/reporting/kubernetes-events.js';
import { sweep } from '../lib/gate/sweep.js';
import { proveAlarmTopic } from '../lib/hosts/aws/alarm-topic.js';
import { pacedTable } from '../lib/hosts/aws/paced-table.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';
import { lambdaHandler, lambdaTelemetry, requiredVariable } from '../lib/hosts/lambda/handler.js';
import { answeringChecks, askersOf, lambdaProver } from '../lib/hosts/lambda/links.js';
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

/** Its table is not paced, so a large sweep does not make the proofs late. */
const links = { ...baseContext(worker), cluster };
const sns = new SNSClient();
const prover = lambdaProver('sweep', worker.queues, ['pushes', 'decisions', 'previews'], (asked) => [
  proveLinks(links, { cluster: lambdaCluster(), sweeps: true }, asked),
  tryLink('alarms', asked.deadline, () => proveAlarmTopic(sns, requiredVariable(VARIABLES.alarmTopicArn))),
  ...(asked.kind === 'check' ? [tryLink('schedule', asked.deadline, () => proveSchedule(links, intervalMs))] : []),
]);
const webhookUrl = process.env[VARIABLES.webhookUrl];
const schedule = { notBefore: Date.now(), webhookUrl, others: askersOf(worker.queues) };
const functions = [...(webhookUrl === NO_WEBHOOK ? [] : ['receive']), 'sweep', ...Object.keys(schedule.others)];

async function handle(event: ScheduledEvent, lambda: Context): Promise<Description | undefined> {
  if (asLinkRequest(event)) return { v: 1, functions, webhookUrl };
  const deadline = Date.now() + lambda.getRemainingTimeInMillis() - DEADLINE_MARGIN_MS;
  const proving = repeatProofs(links, prover, schedule);
  await sweep({ ...context, deadline }, { intervalMs, table }).finally(() =>
    Promise.all([events.flush(EVENTS_PATIENCE_MS), proving]),
  );
  return undefined;
}

export const handler = lambdaHandler(
  telemetry,
  answeringChecks((request) => proveAndStore(links, prover, request), handle),
);
