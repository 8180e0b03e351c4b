import pMap from 'p-map';
import { type Application, appName, parseApplication, sourcesOf } from '../../core/argocd/application.js';
import { malformedProblem } from '../../core/config/problems.js';
import { InputError, messageOf } from '../../core/errors.js';
import { isCommitSha, mayBeSha } from '../../core/git/objects.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import type { Settings } from '../../core/settings.js';
import { problemFinding } from '../../doctor/finding.js';

export type Selected = { app: string; application: Application } | { app: string; problem: Problem };

const READS_AT_ONCE = 8;

type Keep = (object: unknown) => Selected;

/** The named Applications; or, with no names, all that the settings' namespaces and selector take in. */
export async function selectApplications(
  cluster: Cluster,
  names: string[],
  settings: Settings,
  keep: Keep = asSelected,
): Promise<Selected[]> {
  const found =
    names.length > 0
      ? await pMap(names, (name) => byName(cluster, name, settings.namespaces, keep), { concurrency: READS_AT_ONCE })
      : await bySelector(cluster, settings, keep);
  return [...new Map(found.map((selected) => [selected.app, selected])).values()];
}

async function bySelector(cluster: Cluster, { namespaces, selector }: Settings, keep: Keep): Promise<Selected[]> {
  const found: Selected[] = [];
  for (const namespace of namespaces) {
    for await (const page of cluster.listApplications(namespace, selector)) found.push(...page.map(keep));
  }
  if (found.length > 0) return found;
  const matching = selector ? ` that matches ${selector}` : '';
  throw new InputError(`There is no Application${matching} in ${namespaces.join(', ')}. Use --namespace for another.`);
}

async function byName(cluster: Cluster, given: string, namespaces: string[], keep: Keep): Promise<Selected> {
  const slash = given.indexOf('/');
  const places = slash < 0 ? namespaces : [given.slice(0, slash)];
  const name = given.slice(slash + 1);
  const app = places.length === 1 ? `${places[0]}/${name}` : given;
  try {
    const objects = await Promise.all(places.map((namespace) => cluster.getApplication(namespace, name)));
    const [first, second] = objects.filter(Boolean).map(keep);
    if (first && !second) return first;
    const fix = 'Check the name, and write it as namespace/name.';
    return first && second
      ? { app, problem: { code: 'ambiguous-name', message: `It could be ${first.app} or ${second.app}.`, fix } }
      : { app, problem: { code: 'not-found', message: `There is no such Application in ${places.join(', ')}.`, fix } };
  } catch (error) {
    return { app, problem: clusterProblem(error) };
  }
}

export function withStatus(object: unknown): Selected {
  const parsed = parseApplication(object);
  if ('malformed' in parsed)
    return { app: parsed.malformed.app, problem: problemFinding(malformedProblem(parsed.malformed)) };
  const { application } = parsed;
  const metadata = { ...application.metadata, managedFields: undefined };
  return { app: appName(application), application: { ...application, metadata } };
}

export function asSelected(object: unknown): Selected {
  const parsed = withStatus(object);
  if ('problem' in parsed) return parsed;
  const { metadata, spec, status } = parsed.application;
  // Only Argo CD's records tell one of these from a ref's name.
  const hasShortSha = sourcesOf(parsed.application).some(({ targetRevision: at }) => mayBeSha(at) && !isCommitSha(at));
  // A large fleet is held in memory until the confirmation, and most of an Application is status that no plan reads.
  const lean = {
    metadata,
    spec,
    status: hasShortSha ? status : { sync: { status: status?.sync?.status } },
  };
  return { app: parsed.app, application: lean };
}

export function clusterProblem(error: unknown): Problem {
  return { code: 'cluster-error', message: messageOf(error), fix: 'Run the command again; what is done stays done.' };
}
