import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { lambdaGitHub } from '../lib/adapters/lambda/github.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { sqsBatchHandler } from '../lib/adapters/lambda/sqs-batch.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaConsumer, lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { applyContext } from '../lib/pipeline/context.js';
import { handleDecisions } from '../lib/pipeline/dispatch.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const github = lambdaGitHub(worker.table);
const { source, deadLetters } = lambdaConsumer(['decisions', 'waits'], telemetry.log);
const context = applyContext({ ...worker, deadLetters, git: github, statuses: github, cluster: lambdaCluster() });

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  sqsBatchHandler(source, (messages, deadline) => handleDecisions({ ...context, deadline }, messages)),
);
