import { planContext } from '../lib/gate/context.js';
import { handlePushes } from '../lib/gate/dispatch.js';
import { proveAndStore } from '../lib/gate/links/repeat.js';
import { pacedTable } from '../lib/hosts/aws/paced-table.js';
import { lambdaGitHub } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { answeringRequests, lambdaProver } from '../lib/hosts/lambda/links.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['pushes'], telemetry.log);
const context = planContext({
  ...worker,
  table: pacedTable(worker.table),
  deadLetters,
  git: lambdaGitHub(worker.table),
});

const prover = lambdaProver('plan', worker.queues, ['decisions', 'waits'], () => []);

export const handler = lambdaHandler(
  telemetry,
  answeringRequests(
    (request) => proveAndStore(context, prover, request),
    sqsBatchHandler(source, (messages, deadline) => handlePushes({ ...context, deadline }, messages)),
  ),
);
