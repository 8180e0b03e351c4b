import { applyContext } from '../lib/gate/context.js';
import { handleDecisions } from '../lib/gate/dispatch.js';
import { proveLinks } from '../lib/gate/links/prove.js';
import { proveAndStore } from '../lib/gate/links/repeat.js';
import { kubernetesEvents } from '../lib/gate/reporting/kubernetes-events.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';
import { lambdaGitHub, lambdaGitHubOptions } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { answeringRequests, lambdaProver } from '../lib/hosts/lambda/links.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

/** Lambda freezes whatever is left running. The next messages of these Applications wait meanwhile. */
const EVENTS_PATIENCE_MS = 500;

/** A function cannot see its queue. But a backlog fills the batches, and no handler waits in one that has other work. */
const isIdle = (): boolean => true;

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const github = lambdaGitHub(worker.table);
const { source, deadLetters } = lambdaConsumer(['decisions', 'waits'], telemetry.log);
const cluster = lambdaCluster();
const events = kubernetesEvents(cluster, worker);
const context = applyContext({
  ...worker,
  deadLetters,
  git: github,
  statuses: github,
  cluster,
  argo: lambdaArgo(),
  sinks: [events.sink],
});

const prover = lambdaProver('apply', worker.queues, ['pushes', 'decisions', 'waits', 'previews'], (asked) => [
  proveLinks(
    context,
    { cluster: lambdaCluster(), argo: lambdaArgo() ?? null, github: lambdaGitHubOptions(worker.table) },
    asked,
  ),
]);

export const handler = lambdaHandler(
  telemetry,
  answeringRequests(
    (request) => proveAndStore(context, prover, request),
    source,
    sqsBatchHandler(source, (messages, deadline) =>
      handleDecisions({ ...context, deadline }, messages, isIdle).finally(() => events.flush(EVENTS_PATIENCE_MS)),
    ),
  ),
);
