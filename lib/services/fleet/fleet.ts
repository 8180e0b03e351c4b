import { metadataOf } from '../../adapters/embedded/memory-cluster.js';
import { type Application, parseApplication } from '../../core/argocd/application.js';
import { rollingSyncProblem } from '../../core/argocd/ownership.js';
import { type AppConfig, configOf } from '../../core/config/config.js';
import { looksLikeSha } from '../../core/config/pin-annotations.js';
import { repositoryOn } from '../../core/git/repository.js';
import type { Holds } from '../../core/hold/holds.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { type Rollout, readRollouts } from '../../core/rollout/rollout.js';
import type { Settings } from '../../core/settings.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import type { ReportedFinding } from '../../doctor/finding.js';
import { explainMalformed } from '../../doctor/slips/malformed.js';
import { slipsOfApplication } from '../../doctor/slips/slips.js';
import { siftWaived } from '../../doctor/waivers.js';
import { listHolds } from '../../pipeline/holds.js';
import { leftOutOf } from './left-out.js';
import { type FleetObject, type FleetOrigin, objectsOf, openFleet } from './open.js';
import { hasUnreadableLabel, type Judged, placed, placeOf, together } from './unread.js';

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
  /** Only of a real cluster. */
  holds?: Holds;
  /** What was left out or has no effect, and why. */
  findings: ReportedFinding[];
}

/** The whole fleet at once, as an installation would serve it. */
export async function loadFleet(origin: FleetOrigin, given: Settings): Promise<Fleet> {
  const opened = await openFleet(origin, given);
  const { settings, files } = opened;
  const cluster = opened.cluster();
  const leftOut = files && 'path' in origin ? leftOutOf(files, origin.path, settings) : [];
  const written = new Map(files?.applications.map((located) => [metadataOf(located.object).uid, located]));
  // By UID, since an object can come twice.
  const byUid = new Map<unknown, { app: FleetApp; slips: Judged }>();
  const take = ({ object }: FleetObject): void => {
    const { uid } = metadataOf(object);
    const found = written.get(uid) ?? { object };
    const slips = siftWaived(placed(found, slipsOfApplication(object)), object);
    byUid.set(uid ?? object, { app: fleetAppOf(object, found, settings), slips });
  };
  for await (const page of opened.applications()) page.forEach(take);
  const isServed = ({ object }: FleetObject): boolean =>
    settings.namespaces.includes(String(metadataOf(object).namespace));
  files?.applications.filter(hasUnreadableLabel).filter(isServed).forEach(take);
  const apps = [...byUid.values()].map(({ app }) => app);
  const { findings } = together([...leftOut, ...[...byUid.values()].map(({ slips }) => slips)]);
  const configMaps = objectsOf(await opened.rollouts());
  await noteRollingSyncs(cluster, apps);
  const holds = files ? undefined : await listHolds({ cluster, settings, clock: Date });
  return { settings, cluster, apps, rollouts: readRollouts(configMaps), holds, findings };
}

function fleetAppOf(raw: unknown, found: FleetObject, settings: Settings): FleetApp {
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    const { code, message, fix } = explainMalformed(raw, malformed);
    const { file, line } = placeOf(found, malformed.field);
    const problem = { code, message: file === undefined ? message : `${file}:${line}: ${message}`, fix };
    return { app: malformed.app, problem, follows: seemsToFollow(raw, settings) };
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
