import pMap from 'p-map';
import { type Application, appName, asApplication } from '../../core/argocd/application.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { messageOf, UnavailableError } from '../../core/errors.js';
import type { PipelineEvent } from '../../core/events.js';
import type { Note } from '../../core/hold/config-map.js';
import { editsFor, type Wish } from '../../core/hold/edits.js';
import type { Holds } from '../../core/hold/holds.js';
import { mayWaitForDrift } from '../../core/hold/letting-go.js';
import { configAsServed } from '../../core/hold/reach.js';
import { kubernetesEventOf } from '../../core/kubernetes-event.js';
import type { Clock, Cluster, ConfigMapWriter, EventWriter } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import type { Settings } from '../../core/settings.js';
import { memoize } from '../../core/util/memoize.js';
import { type Guard, serves } from '../../gate/guard.js';
import { enterHolds, proveHold } from '../../gate/hold.js';
import { listHolds } from '../../pipeline/holds.js';

// Holding Applications and letting them go. It needs the cluster, and nothing of the installation.

const ATTEMPTS = 8;
const AT_ONCE = 16;
/** Time enough for the next sweep. Drift that comes later has not been agreed to. */
const CONSENT_MS = 60 * 60 * 1000;

export interface OnCall {
  cluster: Cluster & ConfigMapWriter & EventWriter;
  settings: Settings;
  clock: Clock;
  /** Of the installations that share this Argo CD. */
  guards?: Guard[];
}

/** The command's settings, with what the Application's installation has told its guard. */
export function settingsFor({ settings, guards = [] }: OnCall, app: Application): Settings {
  const own =
    guards.find(({ spec }) => serves(spec, app)) ??
    guards.find(({ spec }) => spec.namespaces?.includes(app.metadata.namespace));
  const { githubServerUrl = settings.githubServerUrl, defaultMode = settings.defaultMode } = own?.spec ?? {};
  return { ...settings, githubServerUrl, defaultMode };
}

export function configFor(onCall: OnCall, app: Application): AppConfig {
  const settings = settingsFor(onCall, app);
  return onCall.guards?.some(({ spec }) => serves(spec, app)) ? configOf(app, settings) : configAsServed(app, settings);
}

/** A held Application as it is now; or as it was, with the reason why a write that had begun may still land. */
export interface Held {
  app: Application;
  unfenced?: string;
  /** Why the guard does not enforce its hold. */
  problem?: Problem;
}

/** The hold is in force when this resolves. */
export async function hold(onCall: OnCall, apps: Application[], note: Note, tick?: () => void): Promise<Held[]> {
  const names = apps.map(appName);
  const { after } = await changeHolds(onCall, names, { kind: 'hold', apps: names, note });
  // The API server takes new settings whole, so one dry run speaks for all that a guard serves.
  const proofs = new Map<Guard, Promise<Problem | undefined>>();
  const holdOne = async (app: Application): Promise<Held> => {
    const guard = onCall.guards?.find(({ spec }) => serves(spec, app));
    const problem = guard && (await memoize(proofs, guard, () => proveHold(onCall.cluster, app)));
    const held = guard
      ? {
          app: asApplication(await onCall.cluster.getApplication(app.metadata.namespace, app.metadata.name)) ?? app,
          problem,
        }
      : await fence(onCall, app).catch((error: unknown) => ({ app, unfenced: messageOf(error) }));
    const found = after.on(appName(app));
    if (found) await announce(onCall, { event: 'held', app: appName(app), uid: app.metadata.uid, hold: found });
    tick?.();
    return held;
  };
  return pMap(apps, holdOne, { concurrency: AT_ONCE });
}

/** Also lets the changes that wait overwrite drift. `absent` names those whose Application could not be had. */
export async function unhold(
  onCall: OnCall,
  apps: Application[],
  { by, absent = [] }: { by?: string; absent?: string[] },
): Promise<{ before: Holds; after: Holds }> {
  const since = onCall.clock.now();
  const drifted = apps.filter((app) => mayWaitForDrift(app, settingsFor(onCall, app))).map(appName);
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
  next: Wish['next'],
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
      for (const guard of onCall.guards ?? []) await enterHolds(onCall, guard);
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
  { cluster, settings, guards = [] }: OnCall,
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

/** The installation may not delete them. They do no harm, so a failure here is none of the command's. */
async function removeExpired({ cluster }: OnCall, { entries, inForce }: Holds): Promise<void> {
  const expired = entries.filter((entry) => !inForce.includes(entry));
  await pMap(expired, ({ configMap }) => cluster.deleteConfigMap(configMap).catch(() => undefined), {
    concurrency: AT_ONCE,
  });
}

/**
 * Apply may have read the holds just before this one was stored. Its write names the Application's version, so any
 * later version turns it down. Argo CD no longer uses `observedAt`, and no owner minds it.
 */
async function fence({ cluster, clock }: OnCall, known: Application): Promise<Held> {
  const { namespace, name } = known.metadata;
  const read = async (): Promise<Application> => asApplication(await cluster.getApplication(namespace, name)) ?? known;
  const app = await read();
  const now = clock.now();
  const [first, second] = [now, now + 1].map((time) => new Date(time).toISOString());
  const patch = { status: { observedAt: app.status?.observedAt === first ? second : first } };
  const result = await cluster.patchApplication(namespace, name, app.metadata.resourceVersion ?? '', patch);
  // Whoever got in first has made a later version too, and may have started a sync.
  return { app: result === 'conflict' ? await read() : app };
}

/** An Event is only a courtesy, and the installation makes up for those of holds. */
export async function announce({ cluster, clock }: OnCall, happened: PipelineEvent): Promise<void> {
  const event = kubernetesEventOf(happened, clock.now());
  if (event) await cluster.createEvent(event).catch(() => undefined);
}
