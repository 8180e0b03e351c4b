import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { handlePreviews, previewContext } from '../lib/check/preview/previews.js';
import { githubForPreviews } from '../lib/git/github/pull-requests.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';
import { lambdaGitHubOptions } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['previews'], telemetry.log);
const github = githubForPreviews(lambdaGitHubOptions(worker.table));
const context = previewContext({ ...worker, ...github, deadLetters, cluster: lambdaCluster(), argo: lambdaArgo() });

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  sqsBatchHandler(source, (messages, deadline) => handlePreviews({ ...context, deadline }, messages)),
);
