import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { LambdaFunctionURLEvent, LambdaFunctionURLResult } from 'aws-lambda';
import { webhookSecrets } from '../lib/adapters/aws/secrets.js';
import { sqsQueue } from '../lib/adapters/aws/sqs-queue.js';
import { requiredVariable } from '../lib/adapters/lambda/environment.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { requestOf, resultOf } from '../lib/adapters/lambda/url-event.js';
import { VARIABLES } from '../lib/core/installation/resource-names.js';
import { receive } from '../lib/pipeline/receive.js';
import { logSink, metricsSink, recorderOf } from '../lib/pipeline/recorder.js';

const telemetry = lambdaTelemetry();
const secrets = webhookSecrets(new SecretsManagerClient(), requiredVariable(VARIABLES.webhookSecretId));
const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });
const previewsUrl = process.env[VARIABLES.queueUrl.previews];
const context = {
  secrets,
  pushes: sqsQueue(sqs, requiredVariable(VARIABLES.queueUrl.pushes)),
  previews: previewsUrl ? sqsQueue(sqs, previewsUrl) : undefined,
  report: recorderOf([logSink(telemetry.log), metricsSink(telemetry.metrics)]),
};

export const handler = lambdaHandler<LambdaFunctionURLEvent, LambdaFunctionURLResult>(telemetry, async (event) =>
  resultOf(await receive(context, requestOf(event))),
);
