import pMap from 'p-map';
import { problemFinding } from '../analysis/doctor/finding.js';
import { type Application, appName, parseApplication } from '../argocd/application.js';
import { likelyArgocdNamespace } from '../argocd/namespace.js';
import { InputError, messageOf, type Problem } from '../common/errors.js';
import type { Cluster } from '../common/ports.js';
import type { Settings } from '../common/settings.js';
import { malformedProblem } from '../gate/config.js';
import { listGuards } from '../gate/guard/settings.js';
import { type OnCall, whyNotHeld } from '../gate/hold/on-call.js';
import { localCluster } from './installation.js';
import { namesNamespaces, type SettingsOptions, settingsFrom } from './options.js';

export interface LocalOnCall extends OnCall {
  /** Why the installation would not find this Application's hold where the command keeps it. */
  misplaced(app: Application): Problem | undefined;
  /** Why a hold on it would have no effect. */
  refusal(app: Application): Problem | undefined;
}

/** With `wholeFleet`, the namespaces are all that the Guards serve, unless the person has named some. */
export async function onCallFrom(options: SettingsOptions, { wholeFleet = false } = {}): Promise<LocalOnCall> {
  const [given, cluster] = [settingsFrom(options), localCluster()];
  const guards = await listGuards(cluster, given.argocdNamespace);
  const served = [...new Set(guards.flatMap(({ spec }) => spec.namespaces ?? []))];
  const settings = wholeFleet && served[0] && !namesNamespaces(options) ? { ...given, namespaces: served } : given;
  const onCall = { settings, cluster, clock: Date, guards };
  const isNamed = Boolean(options.argocdNamespace ?? process.env.PATHGATE_ARGOCD_NAMESPACE?.trim());
  function misplaced(app: Application): Problem | undefined {
    const found = app.status?.controllerNamespace;
    // An installation looks for holds beside its Guard, wherever the controller says that it runs.
    const isServedHere = guards.some(({ spec }) => spec.namespaces?.includes(app.metadata.namespace));
    if (isNamed || isServedHere || !found || found === settings.argocdNamespace) return undefined;
    return {
      code: 'other-namespace',
      message: `its Argo CD runs in ${found}, so the installation may not look for holds in ${settings.argocdNamespace}`,
      fix: `pass --argocd-namespace as the installation has it, which is usually ${likelyArgocdNamespace(app)}`,
    };
  }
  return { ...onCall, misplaced, refusal: (app) => misplaced(app) ?? whyNotHeld(onCall, app) };
}

export type Selected = { app: string; application: Application } | { app: string; problem: Problem };

const READS_AT_ONCE = 8;

/** The named Applications; or, with no names, all that the settings' namespaces and selector take in. */
export async function selectApplications(cluster: Cluster, names: string[], settings: Settings): Promise<Selected[]> {
  const found =
    names.length > 0
      ? await pMap(names, (name) => byName(cluster, name, settings.namespaces), { concurrency: READS_AT_ONCE })
      : await bySelector(cluster, settings);
  return [...new Map(found.map((selected) => [selected.app, selected])).values()];
}

async function bySelector(cluster: Cluster, { namespaces, selector }: Settings): Promise<Selected[]> {
  const found: Selected[] = [];
  for (const namespace of namespaces) {
    for await (const page of cluster.listApplications(namespace, selector)) found.push(...page.map(asSelected));
  }
  if (found.length > 0) return found;
  const matching = selector ? ` that matches ${selector}` : '';
  throw new InputError(`There is no Application${matching} in ${namespaces.join(', ')}. Use --namespace for another.`);
}

async function byName(cluster: Cluster, given: string, namespaces: string[]): Promise<Selected> {
  const slash = given.indexOf('/');
  const places = slash < 0 ? namespaces : [given.slice(0, slash)];
  const name = given.slice(slash + 1);
  const app = places.length === 1 ? `${places[0]}/${name}` : given;
  try {
    const objects = await Promise.all(places.map((namespace) => cluster.getApplication(namespace, name)));
    const [first, second] = objects.filter(Boolean).map(asSelected);
    if (first && !second) return first;
    const fix = 'Check the name, and write it as namespace/name.';
    return first && second
      ? { app, problem: { code: 'ambiguous-name', message: `It could be ${first.app} or ${second.app}.`, fix } }
      : { app, problem: { code: 'not-found', message: `There is no such Application in ${places.join(', ')}.`, fix } };
  } catch (error) {
    return { app, problem: clusterProblem(error) };
  }
}

function asSelected(object: unknown): Selected {
  const parsed = parseApplication(object);
  if ('malformed' in parsed)
    return { app: parsed.malformed.app, problem: problemFinding(malformedProblem(parsed.malformed)) };
  const { application } = parsed;
  const metadata = { ...application.metadata, managedFields: undefined };
  return { app: appName(application), application: { ...application, metadata } };
}

function clusterProblem(error: unknown): Problem {
  return { code: 'cluster-error', message: messageOf(error), fix: 'Run the command again; what is done stays done.' };
}
