import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { pacedTable } from '../lib/adapters/aws/paced-table.js';
import { lambdaGitHub } from '../lib/adapters/lambda/github.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { sqsBatchHandler } from '../lib/adapters/lambda/sqs-batch.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaConsumer, lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { planContext } from '../lib/pipeline/context.js';
import { handlePushes } from '../lib/pipeline/dispatch.js';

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
