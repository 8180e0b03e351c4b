import { memoryCluster, metadataOf } from '../../adapters/embedded/memory-cluster.js';
import { readManifests } from '../../adapters/files/manifests.js';
import { type SettingsOptions, settingsFrom } from '../../cli/context/settings-options.js';
import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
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

/** One Application. A malformed one has a `problem`, and neither `application` nor `entry`. */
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
  members: FleetApp[];
  rollouts: Rollout[];
  /** What was left out of the files, and why. */
  warnings: string[];
}

type Origin = Pick<Fleet, 'settings' | 'cluster' | 'warnings'>;

/** From the files at `apps`, or else from the cluster. */
export async function loadFleet(apps: string | undefined, options: SettingsOptions): Promise<Fleet> {
  const origin = await (apps === undefined ? inCluster(options) : inFiles(apps, options));
  const { cluster, settings } = origin;
  // By UID, since a list that expires starts over.
  const members = new Map<unknown, FleetApp>();
  for (const namespace of settings.namespaces) {
    for await (const page of cluster.listApplications(namespace, settings.selector)) {
      for (const raw of page) members.set(metadataOf(raw).uid ?? raw, memberOf(raw, settings));
    }
  }
  const configMaps = await cluster.listConfigMaps(settings.argocdNamespace, `${ROLLOUT_LABEL}=true`);
  await refuseRollingSyncs(cluster, [...members.values()]);
  return { ...origin, members: [...members.values()], rollouts: readRollouts(configMaps) };
}

async function inCluster(options: SettingsOptions): Promise<Origin> {
  const { localCluster } = await import('../../cli/context/local-cluster.js');
  return { settings: settingsFrom(options), cluster: localCluster(), warnings: [] };
}

async function inFiles(path: string, options: SettingsOptions): Promise<Origin> {
  const given = settingsFrom(options);
  const manifests = await readManifests(path, { namespace: given.argocdNamespace });
  const warnings = manifests.unreadable.map(({ file, line, cause }) => `${file}:${line}: ${cause}`);
  // A wrong folder must not look like a change that moves nothing.
  if (manifests.applications.length === 0) {
    const cure = manifests.applicationSets.length
      ? 'For those that an ApplicationSet generates, give what "argocd appset generate -o yaml" prints.'
      : 'Give --apps their manifests.';
    throw new InputError([...warnings, `${path} holds no Application. ${cure}`].join('\n'));
  }

  const objects = (located: { object: unknown }[]): unknown[] => located.map(({ object }) => object);
  const namespacesOf = (all: unknown[]): string[] => [...new Set(all.map((one) => String(metadataOf(one).namespace)))];
  const applications = objects(manifests.applications);
  const configMaps = objects(manifests.rollouts);
  const cluster = memoryCluster({
    applications,
    configMaps,
    projects: objects(manifests.projects),
    applicationSets: objects(manifests.applicationSets),
  });
  for (const namespace of namespacesOf(configMaps).filter((other) => other !== given.argocdNamespace)) {
    warnings.push(`The rollouts in ${namespace} are left out. If Argo CD runs there, give --argocd-namespace.`);
  }
  // Whoever names a file means all that is in it, unless they also name namespaces.
  const limited = options.namespace !== undefined || Boolean(process.env.PATHGATE_NAMESPACES?.trim());
  return { settings: limited ? given : { ...given, namespaces: namespacesOf(applications) }, cluster, warnings };
}

function memberOf(raw: unknown, settings: Settings): FleetApp {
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

async function refuseRollingSyncs(cluster: Cluster, members: FleetApp[]): Promise<void> {
  const problems = new Map<string, Problem | undefined>();
  for (const member of members) {
    const { application, config, problem } = member;
    if (problem || !application || config?.owner?.kind !== 'ApplicationSet') continue;
    if (config.mode !== 'pin' && config.mode !== 'sync') continue;
    const [namespace, name] = [application.metadata.namespace, config.owner.name];
    const key = `${namespace}/${name}`;
    if (!problems.has(key))
      problems.set(key, rollingSyncProblem(await cluster.getApplicationSet(namespace, name), name));
    member.problem = problems.get(key);
  }
}
