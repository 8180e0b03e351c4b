import { metadataOf } from '../../adapters/embedded/memory-cluster.js';
import type { Manifests } from '../../adapters/files/manifests.js';
import { type Application, parseApplication } from '../../core/argocd/application.js';
import { rollingSyncProblem } from '../../core/argocd/ownership.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { looksLikeSha } from '../../core/config/pin-annotations.js';
import { malformedProblem } from '../../core/config/problems.js';
import { InputError } from '../../core/errors.js';
import { repositoryOn } from '../../core/git/repository.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { type Rollout, readRollouts } from '../../core/rollout/rollout.js';
import type { Settings } from '../../core/settings.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import { type FleetOrigin, namespacesOf, objectsOf, openFleet } from './open.js';

/** One Application. A malformed one has a `problem`, and neither `application` nor `config`. */
export interface FleetApp {
  app: string;
  application?: Application;
  config?: AppConfig;
  problem?: Problem;
  /** What it follows, as far as that can be read. An absent part may be anything. */
  follows: { repo?: string; ref?: string }[];
}

export interface Fleet {
  settings: Settings;
  /** The real cluster, or one that holds what the files do. */
  cluster: Cluster;
  apps: FleetApp[];
  rollouts: Rollout[];
  /** What was left out of the files, and why. */
  warnings: string[];
}

/** The whole fleet at once, as an installation would serve it. */
export async function loadFleet(origin: FleetOrigin, given: Settings): Promise<Fleet> {
  const opened = await openFleet(origin, given);
  const { settings, files } = opened;
  const cluster = opened.cluster();
  const warnings = files && 'path' in origin ? warningsOn(files, origin.path, settings) : [];
  // By UID, since an object can come twice.
  const byUid = new Map<unknown, FleetApp>();
  for await (const page of opened.applications()) {
    for (const { object } of page) byUid.set(metadataOf(object).uid ?? object, fleetAppOf(object, settings));
  }
  const apps = [...byUid.values()];
  const configMaps = objectsOf(await opened.rollouts());
  await noteRollingSyncs(cluster, apps);
  return { settings, cluster, apps, rollouts: readRollouts(configMaps), warnings };
}

/** Throws if the files hold no Application: a wrong folder must not look like a change that moves nothing. */
function warningsOn(files: Manifests, path: string, { argocdNamespace }: Settings): string[] {
  const faults = files.unreadable.map(({ file, line, cause }) => `${file}:${line}: ${cause}`);
  if (files.applications.length === 0) {
    const cure = files.applicationSets.length
      ? 'For those that an ApplicationSet generates, give what "argocd appset generate -o yaml" prints.'
      : 'Give --apps their manifests.';
    throw new InputError([...faults, `${path} holds no Application. ${cure}`].join('\n'));
  }
  const strays = namespacesOf(files.rollouts)
    .filter((namespace) => namespace !== argocdNamespace)
    .map((namespace) => `The rollouts in ${namespace} are left out. If Argo CD runs there, give --argocd-namespace.`);
  return [...faults, ...strays];
}

function fleetAppOf(raw: unknown, settings: Settings): FleetApp {
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    return { app: malformed.app, problem: malformedProblem(malformed), follows: seemsToFollow(raw, settings) };
  }
  const config = configOf(parsed.application, settings);
  const gated = config.sources.flatMap((source) => source ?? []);
  const follows = config.problem && gated.length === 0 ? seemsToFollow(raw, settings) : gated;
  return { app: config.app, application: parsed.application, config, problem: config.problem, follows };
}

/** For an Application that cannot be served, so that it is reported wherever it may belong. */
function seemsToFollow(raw: unknown, { githubServerUrl }: Settings): FleetApp['follows'] {
  const spec = isPlainObject(raw) && isPlainObject(raw.spec) ? raw.spec : {};
  const sources = [spec.source, spec.sources].flat().filter(isPlainObject);
  if (sources.length === 0) return [{}];
  return sources.flatMap(({ repoURL, targetRevision }): FleetApp['follows'] => {
    const named = targetRevision ?? '';
    const ref = typeof named === 'string' && !looksLikeSha(named) ? named || 'HEAD' : undefined;
    if (typeof repoURL !== 'string') return [{ ref }];
    const repo = repositoryOn(githubServerUrl, repoURL);
    return repo ? [{ repo, ref }] : [];
  });
}

async function noteRollingSyncs(cluster: Cluster, apps: FleetApp[]): Promise<void> {
  const problems = new Map<string, Problem | undefined>();
  for (const fleetApp of apps) {
    const { application, config, problem } = fleetApp;
    if (problem || !application || config?.owner?.kind !== 'ApplicationSet') continue;
    if (config.mode !== 'pin' && config.mode !== 'sync') continue;
    const [namespace, name] = [application.metadata.namespace, config.owner.name];
    const key = `${namespace}/${name}`;
    if (!problems.has(key))
      problems.set(key, rollingSyncProblem(await cluster.getApplicationSet(namespace, name), name));
    fleetApp.problem = problems.get(key);
  }
}
