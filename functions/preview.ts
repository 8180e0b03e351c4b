import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { githubForPreviews } from '../lib/adapters/github/previews.js';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { lambdaGitHubOptions } from '../lib/adapters/lambda/github.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { sqsBatchHandler } from '../lib/adapters/lambda/sqs-batch.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaConsumer, lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { previewContext } from '../lib/services/preview/context.js';
import { handlePreviews } from '../lib/services/preview/previews.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['previews'], telemetry.log);
const github = githubForPreviews(lambdaGitHubOptions(worker.table));
const context = previewContext({ ...worker, ...github, deadLetters, cluster: lambdaCluster() });

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  sqsBatchHandler(source, (messages, deadline) => handlePreviews({ ...context, deadline }, messages)),
);
