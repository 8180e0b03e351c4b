import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { isolatedPreviews } from '../lib/check/preview/process.js';
import { LIMITS } from '../lib/common/limits.js';
import { lambdaGitHubOptions } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['previews'], telemetry.log);
const github = lambdaGitHubOptions(worker.table);
const previews = isolatedPreviews(new URL('process.mjs', import.meta.url), { ...worker, deadLetters }, github);

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  // A preview starts only while all of its time is left.
  sqsBatchHandler(source, (messages, deadline) => previews.handle(messages, deadline - LIMITS.previewSeconds * 1000)),
);
