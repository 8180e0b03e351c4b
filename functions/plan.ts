import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { planContext } from '../lib/gate/context.js';
import { handlePushes } from '../lib/gate/dispatch.js';
import { pacedTable } from '../lib/hosts/aws/paced-table.js';
import { lambdaGitHub } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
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

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  sqsBatchHandler(source, (messages, deadline) => handlePushes({ ...context, deadline }, messages)),
);
