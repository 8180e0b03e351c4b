// `pathgate drift`. It alone shows live values, and only to the person who runs it.

import pMap from 'p-map';
import type { ArgoApi } from '../argocd/api.js';
import type { Application } from '../argocd/application.js';
import { type Deployed, deployedOn } from '../argocd/deployed.js';
import { hidesKeptEdits } from '../argocd/ignore-rules.js';
import { activeOperation } from '../argocd/status.js';
import { InputError, type Problem, UnavailableError } from '../common/errors.js';
import { printable, sentence } from '../common/text.js';
import { ago } from '../common/time.js';
import { type Edit, renderOf } from '../drift/edits.js';
import { readEdits } from '../drift/inspect.js';
import { editText, shownEdit } from '../drift/shown.js';
import { isFollowed } from '../gate/config.js';
import { isSwept, serves } from '../gate/guard/settings.js';
import { configFor, type OnCall } from '../gate/hold/on-call.js';
import { argoFromEnvironment } from '../hosts/argocd.js';
import { onCallFrom, type Selected, selectApplications } from './on-call.js';
import type { SettingsOptions } from './options.js';
import { printBlocks } from './output/blocks.js';
import { type EditedApp, patchText } from './output/patch.js';
import { paint, printJson, progress } from './output/terminal.js';

/** Each may cost Argo CD's repo server a render. */
const AT_ONCE = 4;

const NOT_CONNECTED =
  'This needs Argo CD\'s API. Set ARGOCD_SERVER to its host, and ARGOCD_AUTH_TOKEN to a token that may get Applications. "pathgate install" shows how to make one; see also docs/deployment.md.';

const NOT_DEPLOYED: Problem = {
  code: 'drift-unread',
  message: 'Argo CD has no record of a sync, so there is nothing to compare it with',
  fix: 'see "argocd app diff" for how it differs from Git',
};

export interface DriftOptions extends SettingsOptions {
  patch?: boolean;
  json?: boolean;
}

interface AppDrift extends EditedApp {
  problems: Problem[];
}

export async function runDrift(names: string[], options: DriftOptions): Promise<void> {
  const argo = argoFromEnvironment(process.env);
  if (!argo) throw new InputError(NOT_CONNECTED);
  const chosen = await choose(names, options);
  const bar = progress('Asking Argo CD', chosen.length);
  const ask = (one: Selected): Promise<AppDrift> => driftOf(argo, one, options).finally(() => bar.tick());
  const results = await pMap(chosen, ask, { concurrency: AT_ONCE }).finally(bar.done);

  const failed = results.filter(({ problems }) => problems[0]);
  if (failed[0]) process.exitCode = 1;
  if (options.json) {
    const applications = results.map(({ deployed, ...result }) => ({ ...result, edits: result.edits.map(shownEdit) }));
    return printJson({ applications });
  }
  const edited = results.filter(({ edits }) => edits[0]);
  if (options.patch) process.stdout.write(patchText(edited));
  else if (edited[0]) printBlocks(...edited.map(editLines));
  if (!edited[0] && !failed[0]) (options.patch ? process.stderr : process.stdout).write('No hand edits.\n');
  for (const { app, problems } of failed) {
    for (const { message, fix } of problems)
      process.stderr.write(`${printable(`Cannot read ${app}: ${sentence(message)} ${sentence(fix)}`)}\n`);
  }
}

async function choose(names: string[], options: DriftOptions): Promise<Selected[]> {
  const onCall = await onCallFrom(options, { wholeFleet: true });
  const selected = await selectApplications(onCall.cluster, names, onCall.settings);
  return names[0] ? selected : selected.filter((one) => 'application' in one && mayHaveEdits(onCall, one.application));
}

function mayHaveEdits(onCall: OnCall, app: Application): boolean {
  const swept = onCall.guards.filter(isSwept);
  // Someone who may not list the Guards must not be told that nothing was edited.
  const isServed = swept[0] ? swept.some(({ spec }) => serves(spec, app)) : isFollowed(configFor(onCall, app));
  const differs = app.status?.sync?.status === 'OutOfSync' || hidesKeptEdits(app);
  const hasSynced = Boolean(app.status?.operationState ?? app.status?.history?.[0]);
  return isServed && differs && hasSynced;
}

async function driftOf(argo: ArgoApi, selected: Selected, { patch }: DriftOptions): Promise<AppDrift> {
  const none = { app: selected.app, edits: [], warnings: [], problems: [], deployed: renderOf([]) };
  if ('problem' in selected) return { ...none, problems: [selected.problem] };
  const app = selected.application;
  const deployed = deployedOn(app);
  if (!deployed) return { ...none, problems: [NOT_DEPLOYED] };
  try {
    const edits = (await readEdits(argo, app, deployed)).filter(({ isByHand }) => isByHand);
    const manifests = patch && edits[0] ? await argo.manifests(app, deployed.revisions) : [];
    const render = renderOf(manifests, app.spec.destination?.namespace);
    return { ...none, edits, warnings: doubtsAbout(edits, app, deployed), deployed: render };
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    const fix = app.spec.sourceHydrator
      ? `see what differs with "argocd app diff ${selected.app}"`
      : 'run this again once that is put right';
    return { ...none, problems: [{ code: 'drift-unread', message: error.message, fix }] };
  }
}

/** Kubernetes does not record who removed something, so what a sync has left undone looks the same. */
function doubtsAbout(edits: Edit[], app: Application, { failure }: Deployed): string[] {
  const isSyncing = activeOperation(app) && !activeOperation(app)?.operation?.sync?.dryRun;
  if (!(isSyncing || failure) || edits.every(({ manager }) => manager)) return [];
  const cause = isSyncing ? 'A sync is running' : 'Its last sync did not succeed';
  return [`${cause}, so what is removed or deleted here may be no person's doing.`];
}

function editLines({ app, edits, warnings }: AppDrift): string[] {
  const byWhom = ({ manager }: Edit): string => {
    const when = manager?.time ? `, ${ago(Date.parse(manager.time), Date.now())}` : '';
    return manager ? paint.dim(printable(`  (${manager.name}${when})`)) : '';
  };
  // A name alone may not tell two resources apart.
  const isSpread = new Set(edits.flatMap(({ resource }) => resource.namespace || [])).size > 1;
  const place = ({ resource: { namespace } }: Edit): string => (isSpread && namespace ? `${namespace}: ` : '');
  return [
    paint.bold(printable(app)),
    ...warnings.map((warning) => `  ${paint.yellow(warning)}`),
    ...edits.map((edit) => `  ${printable(place(edit) + editText(edit))}${byWhom(edit)}`),
  ];
}
