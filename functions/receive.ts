import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { LambdaFunctionURLResult } from 'aws-lambda';
import { VARIABLES } from '../lib/common/names.js';
import { receive } from '../lib/gate/receive.js';
import { logSink, metricsSink, recorderOf } from '../lib/gate/recorder.js';
import { webhookSecrets } from '../lib/hosts/aws/secrets.js';
import { sqsQueue } from '../lib/hosts/aws/sqs-queue.js';
import {
  type HttpEvent,
  lambdaHandler,
  lambdaTelemetry,
  requestOf,
  requiredVariable,
  resultOf,
} from '../lib/hosts/lambda/handler.js';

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

export const handler = lambdaHandler<HttpEvent, LambdaFunctionURLResult>(telemetry, async (event) =>
  resultOf(await receive(context, requestOf(event))),
);
