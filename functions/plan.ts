import { baseContext, planContext } from '../lib/gate/context.js';
import { handlePushes } from '../lib/gate/dispatch.js';
import { proveGitHubAccess } from '../lib/gate/links/github.js';
import { tryLink } from '../lib/gate/links/link.js';
import { proveAndStore } from '../lib/gate/links/repeat.js';
import { pacedTable } from '../lib/hosts/aws/paced-table.js';
import { lambdaGitHub, lambdaGitHubOptions } from '../lib/hosts/lambda/github.js';
import { lambdaHandler, lambdaTelemetry } from '../lib/hosts/lambda/handler.js';
import { answeringRequests, lambdaProver } from '../lib/hosts/lambda/links.js';
import { lambdaConsumer, lambdaWorker, sqsBatchHandler } from '../lib/hosts/lambda/worker.js';

const telemetry = lambdaTelemetry();
const worker = lambdaWorker(telemetry);
const { source, deadLetters } = lambdaConsumer(['pushes'], telemetry.log);
const context = planContext({
  ...worker,
  table: pacedTable(worker.table),
  deadLetters,
  git: lambdaGitHub(worker.table),
});

/** Its table is not paced, so a large push does not make the proofs late. */
const links = baseContext(worker);
const prover = lambdaProver('plan', worker.queues, ['decisions', 'waits'], ({ deadline }) => [
  tryLink('github', deadline, () => proveGitHubAccess(worker, { github: lambdaGitHubOptions(worker.table) })),
]);

export const handler = lambdaHandler(
  telemetry,
  answeringRequests(
    (request) => proveAndStore(links, prover, request),
    source,
    sqsBatchHandler(source, (messages, deadline) => handlePushes({ ...context, deadline }, messages)),
  ),
);
