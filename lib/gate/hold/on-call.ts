// Holding Applications and letting them go. It needs the cluster, and neither the table nor a running pathgate.

import pMap from 'p-map';
import { type Application, appName, asApplication, autoSyncIsOn, selfHeals } from '../../argocd/application.js';
import { revisionsIn } from '../../argocd/sources.js';
import { activeOperation, isFullSync } from '../../argocd/status.js';
import { memoize } from '../../common/collections.js';
import { type Problem, UnavailableError } from '../../common/errors.js';
import type { Clock, Cluster, ConfigMapWriter, EventWriter } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { revisionsText } from '../../git/objects.js';
import { type AppConfig, configOf } from '../config.js';
import { proveHold } from '../guard/proof.js';
import { type Guard, holdsFor, isSwept, serves, steered, updateGuard } from '../guard/settings.js';
import type { GateEvent } from '../reporting/events.js';
import { kubernetesEventOf } from '../reporting/kubernetes-events.js';
import { NOT_SWEPT } from '../status/coverage.js';
import { whyUnserved } from '../status/problems.js';
import { editsFor, type HoldChange } from './edits.js';
import { FREEZE, type Holds, listHolds, modeIgnoresHolds, type Note } from './holds.js';

const ATTEMPTS = 8;
const AT_ONCE = 16;
/** Time enough for the next sweep. Drift that comes later has not been agreed to. */
const CONSENT_MS = 60 * 60 * 1000;

export interface OnCall {
  cluster: Cluster & ConfigMapWriter & EventWriter;
  settings: Settings;
  clock: Clock;
  /** Of the installations that share this Argo CD. */
  guards: Guard[];
}

/** The command's settings, with what the Application's installation has told its guard. */
function settingsFor({ settings, guards }: OnCall, app: Application): Settings {
  const own =
    guards.find(({ spec }) => serves(spec, app)) ??
    guards.find(({ spec }) => spec.namespaces?.includes(app.metadata.namespace));
  const { githubServerUrl = settings.githubServerUrl, defaultMode = settings.defaultMode } = own?.spec ?? {};
  return {
    ...settings,
    githubServerUrl,
    defaultMode,
    defaultOnDrift: own?.spec.defaultOnDrift ?? settings.defaultOnDrift,
  };
}

export function configFor(onCall: OnCall, app: Application): AppConfig {
  return configOf(app, settingsFor(onCall, app));
}

/** Why a hold would not keep changes from this Application. */
export function whyNotHeld(onCall: OnCall, app: Application): Problem | undefined {
  const { guards } = onCall;
  const settings = settingsFor(onCall, app);
  if (guards.some(({ spec }) => serves(spec, app))) return undefined;
  const { mode } = configOf(app, settings);
  if (mode !== 'guard') return modeIgnoresHolds(mode);
  const namespaces = guards.find(isSwept)?.spec.namespaces;
  const { message, fix } = !guards[0]
    ? NO_GUARD
    : namespaces
      ? whyUnserved(app, { ...settings, namespaces, selector: undefined })
      : NOT_SWEPT;
  return { code: 'hold-ineffective', message: `a hold would stop nothing: ${message}`, fix: `${fix}. ${FREEZE}` };
}

const NO_GUARD = {
  message: 'the guard is not installed, or you may not list its settings',
  fix: 'run "pathgate install", or get the rights of "pathgate install --on-call"',
};

/** Sentences about what may still reach an Application that has just been held. */
export function holdWarnings(app: Application): string[] {
  const active = activeOperation(app)?.operation;
  const revisions = active && isFullSync(active) ? revisionsText(revisionsIn(active.sync)) : '';
  return [
    ...(active && !active.sync?.dryRun
      ? [`A sync${revisions && ` of ${revisions}`} is already running, and the hold does not end it.`]
      : []),
    ...(selfHeals(app)
      ? ['selfHeal is on, so Argo CD still reverts hand edits, until the next commit to its branch.']
      : []),
  ];
}

/** An Application as it is once it is held. */
export interface Held {
  app: Application;
  /** Why the guard does not enforce its hold. */
  problem?: Problem;
}

/** The API server enforces the hold when this resolves. */
export async function hold(onCall: OnCall, apps: Application[], note: Note, tick?: () => void): Promise<Held[]> {
  const { cluster, guards } = onCall;
  const names = apps.map(appName);
  const { after } = await changeHolds(onCall, names, { kind: 'hold', apps: names, note });
  // The API server takes new settings whole, so one dry run speaks for all that a guard serves.
  const proofs = new Map<Guard | undefined, Promise<Problem | undefined>>();
  const holdOne = async (app: Application): Promise<Held> => {
    const { namespace, name, uid } = app.metadata;
    const problem = await memoize(
      proofs,
      guards.find(({ spec }) => serves(spec, app)),
      () => proveHold(cluster, app),
    );
    const held = asApplication(await cluster.getApplication(namespace, name)) ?? app;
    const found = after.on(appName(app));
    if (found) await announce(onCall, { event: 'held', app: appName(app), uid, hold: found });
    tick?.();
    return { app: held, problem };
  };
  return pMap(apps, holdOne, { concurrency: AT_ONCE });
}

/** Copies the holds from their ConfigMaps into a guard's settings, as its next sweep would. */
async function enterHolds(onCall: OnCall, { metadata }: Guard): Promise<void> {
  const settings = { ...onCall.settings, installation: metadata.name };
  await updateGuard({ ...onCall, settings }, async (spec) =>
    steered({ ...spec, holds: holdsFor(await listHolds(onCall)) }, onCall.clock.now()),
  );
}

/** Also lets the changes that wait overwrite drift. `absent` names those whose Application could not be had. */
export async function unhold(
  onCall: OnCall,
  apps: Application[],
  { by, absent = [] }: { by?: string; absent?: string[] },
): Promise<{ before: Holds; after: Holds }> {
  const since = onCall.clock.now();
  // A change also waits where pathgate cannot tell whether there is drift, whatever `on-drift` says.
  const mayWait = (app: Application): boolean =>
    configFor(onCall, app).mode === 'guard' && autoSyncIsOn(app) && app.status?.sync?.status !== 'Synced';
  const drifted = apps.filter(mayWait).map(appName);
  const consent = { kind: 'consent', apps: drifted, note: { by, since, until: since + CONSENT_MS } } as const;
  const { before, after } = await changeHolds(onCall, [...apps.map(appName), ...absent], consent);
  const announceOne = async (application: Application): Promise<void> => {
    const app = appName(application);
    const ended = after.on(app) ? undefined : before.on(app);
    if (ended) await announce(onCall, { event: 'hold ended', app, uid: application.metadata.uid, hold: ended });
  };
  await pMap(apps, announceOne, { concurrency: AT_ONCE });
  return { before, after };
}

/** Writes and reads back until nothing is left to write, so that two people at once undo none of each other's work. */
async function changeHolds(
  onCall: OnCall,
  apps: string[],
  next: HoldChange['next'],
): Promise<{ before: Holds; after: Holds }> {
  const { cluster, settings } = onCall;
  let before: Holds | undefined;
  let mayTakeOwnName = true;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const holds = await listHolds(onCall);
    before ??= holds;
    const edits = editsFor(
      holds,
      { namespace: settings.argocdNamespace, apps, next, namesakes: await namesakesOf(onCall, apps, holds) },
      mayTakeOwnName,
    );
    if (edits.length === 0) {
      for (const guard of onCall.guards) await enterHolds(onCall, guard);
      await removeExpired(onCall, holds);
      return { before, after: holds };
    }
    for (const edit of edits) {
      const result = await ('put' in edit ? cluster.putConfigMap(edit.put) : cluster.deleteConfigMap(edit.remove));
      if (result === 'written') continue;
      mayTakeOwnName = false;
      break;
    }
  }
  throw new UnavailableError(
    `Something else keeps writing the holds in ${settings.argocdNamespace}. See "pathgate status", and run this again.`,
  );
}

/** A bare name in a hold means each namespace's Application of that name, and only those that were asked for are let go. */
async function namesakesOf(
  { cluster, settings, guards }: OnCall,
  apps: string[],
  { inForce }: Holds,
): Promise<Map<string, string[]>> {
  const written = new Set(
    inForce.flatMap(({ kind, names }) => (kind === 'hold' && names !== 'everything' ? names : [])),
  );
  const namespaces = new Set([
    settings.argocdNamespace,
    ...settings.namespaces,
    ...guards.flatMap(({ spec }) => spec.namespaces ?? []),
  ]);
  const namesakes = new Map<string, string[]>();
  for (const name of new Set(apps.map((app) => app.slice(app.indexOf('/') + 1)).filter((bare) => written.has(bare)))) {
    const others = [...namespaces].filter((namespace) => !apps.includes(`${namespace}/${name}`));
    // One that the person may not read stays held.
    const found = await Promise.all(
      others.map((namespace) => cluster.getApplication(namespace, name).catch(() => true)),
    );
    namesakes.set(
      name,
      others.flatMap((namespace, at) => (found[at] ? `${namespace}/${name}` : [])),
    );
  }
  return namesakes;
}

/** pathgate itself has no right to delete ConfigMaps. Expired ones do no harm, so a failure here is ignored. */
async function removeExpired({ cluster }: OnCall, { entries, inForce }: Holds): Promise<void> {
  const expired = entries.filter((entry) => !inForce.includes(entry));
  await pMap(expired, ({ configMap }) => cluster.deleteConfigMap(configMap).catch(() => undefined), {
    concurrency: AT_ONCE,
  });
}

/** Posts a Kubernetes Event if it can. For a hold, the next reconcile posts the same one. */
export async function announce({ cluster, clock }: OnCall, happened: GateEvent): Promise<void> {
  const event = kubernetesEventOf(happened, clock.now());
  if (event) await cluster.createEvent(event).catch(() => undefined);
}
