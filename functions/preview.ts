import { isolatedPreviews } from '../lib/analysis/preview/process.js';
import { LIMITS } from '../lib/common/limits.js';
import { baseContext } from '../lib/gate/context.js';
import { proveGitHubAccess } from '../lib/gate/links/github.js';
import { tryLink } from '../lib/gate/links/link.js';
import { proveLinks } from '../lib/gate/links/prove.js';
import { proveAndStore } from '../lib/gate/links/repeat.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';
import { lambdaGitHubOptions } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { answeringRequests, lambdaProver } from '../lib/hosts/lambda/links.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['previews'], telemetry.log);
const github = lambdaGitHubOptions(worker.table);
const previews = isolatedPreviews(new URL('process.mjs', import.meta.url), { ...worker, deadLetters }, github);

const context = baseContext(worker);
const prover = lambdaProver('preview', worker.queues, ['waits'], (asked) => [
  tryLink('github', asked.deadline, () => proveGitHubAccess(worker, { github: lambdaGitHubOptions(worker.table) })),
  proveLinks(context, { cluster: lambdaCluster({ isPreview: true }), onlyReads: true, argo: lambdaArgo() }, asked),
]);

export const handler = lambdaHandler(
  telemetry,
  answeringRequests(
    (request) => proveAndStore(context, prover, request),
    source,
    // A preview starts only while all of its time is left.
    sqsBatchHandler(source, (messages, deadline) => previews.handle(messages, deadline - LIMITS.previewSeconds * 1000)),
  ),
);
