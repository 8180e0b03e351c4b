import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SQSClient } from '@aws-sdk/client-sqs';
import { VARIABLES } from '../../core/installation/resource-names.js';
import type { DeadLetters, Log, Ports, QueueName } from '../../core/ports.js';
import type { Settings } from '../../core/settings.js';
import { dynamoTable } from '../aws/dynamo-table.js';
import { sqsDeadLetters, sqsQueue } from '../aws/sqs-queue.js';
import { settingsFromEnvironment } from '../environment/settings.js';
import { requiredVariable } from './environment.js';
import type { BatchSource } from './sqs-batch.js';
import type { Telemetry } from './telemetry.js';

const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });

function urlsOf(queues: QueueName[], variables: Record<QueueName, string>): BatchSource['urls'] {
  return Object.fromEntries(queues.map((queue) => [queue, requiredVariable(variables[queue])]));
}

export function lambdaWorker({ log, metrics }: Telemetry): Ports & { settings: Settings } {
  const { pushes, decisions, waits, previews } = VARIABLES.queueUrl;
  const previewsUrl = process.env[previews];
  return {
    settings: settingsFromEnvironment(process.env),
    table: dynamoTable(new DynamoDBClient(), requiredVariable(VARIABLES.table)),
    queues: {
      pushes: sqsQueue(sqs, requiredVariable(pushes)),
      decisions: sqsQueue(sqs, requiredVariable(decisions)),
      waits: sqsQueue(sqs, requiredVariable(waits)),
      ...(previewsUrl && { previews: sqsQueue(sqs, previewsUrl) }),
    },
    log,
    metrics,
    clock: Date,
  };
}

/** What a function needs besides, to consume these queues. */
export function lambdaConsumer(queues: QueueName[], log: Log): { source: BatchSource; deadLetters: DeadLetters } {
  return {
    source: { sqs, urls: urlsOf(queues, VARIABLES.queueUrl), log },
    deadLetters: sqsDeadLetters(sqs, urlsOf(queues, VARIABLES.deadLetterUrl)),
  };
}
