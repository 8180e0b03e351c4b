import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { LambdaFunctionURLResult } from 'aws-lambda';
import { VARIABLES } from '../lib/common/names.js';
import { holds, type Proof, tryLink } from '../lib/gate/links/link.js';
import type { CheckAnswer } from '../lib/gate/links/requests.js';
import { receive } from '../lib/gate/receive.js';
import { logSink, metricsSink, recorderOf } from '../lib/gate/reporting/recorder.js';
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
import { answeringChecks, proveQueues } from '../lib/hosts/lambda/links.js';

/** The function has ten seconds. */
const PROOF_MS = 9000;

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

/** Its role has no table, so these are not stored. A delivery that meets such a fault raises an alarm of its own. */
async function prove(): Promise<Proof[]> {
  const deadline = Date.now() + PROOF_MS;
  const proofs = await Promise.all([
    proveQueues(context, ['pushes', 'previews'], deadline),
    tryLink('secret', deadline, () => secrets(true).then(() => holds('secret', "the webhook's secret is read"))),
  ]);
  return proofs.flat();
}

export const handler = lambdaHandler<HttpEvent, LambdaFunctionURLResult | CheckAnswer>(
  telemetry,
  answeringChecks(prove, async (event) => resultOf(await receive(context, requestOf(event)))),
);
