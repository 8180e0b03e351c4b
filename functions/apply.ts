import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { lambdaCluster } from '../lib/adapters/lambda/cluster.js';
import { lambdaGitHub } from '../lib/adapters/lambda/github.js';
import { lambdaHandler } from '../lib/adapters/lambda/handler.js';
import { sqsBatchHandler } from '../lib/adapters/lambda/sqs-batch.js';
import { lambdaTelemetry } from '../lib/adapters/lambda/telemetry.js';
import { lambdaConsumer, lambdaWorker } from '../lib/adapters/lambda/worker.js';
import { applyContext } from '../lib/pipeline/context.js';
import { handleDecisions } from '../lib/pipeline/dispatch.js';
import { kubernetesEvents } from '../lib/pipeline/kubernetes-events.js';

/** Lambda freezes whatever is left running. The next messages of these Applications wait meanwhile. */
const EVENTS_PATIENCE_MS = 500;

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const github = lambdaGitHub(worker.table);
const { source, deadLetters } = lambdaConsumer(['decisions', 'waits'], telemetry.log);
const cluster = lambdaCluster();
const events = kubernetesEvents(cluster, worker);
const context = applyContext({ ...worker, deadLetters, git: github, statuses: github, cluster, sinks: [events.sink] });

export const handler = lambdaHandler<SQSEvent, SQSBatchResponse>(
  telemetry,
  sqsBatchHandler(source, (messages, deadline) =>
    handleDecisions({ ...context, deadline }, messages).finally(() => events.flush(EVENTS_PATIENCE_MS)),
  ),
);
