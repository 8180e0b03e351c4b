import { type Application, parseApplication } from '../../argocd/application.js';
import type { Problem } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { isPlainObject, metadataOf } from '../../common/values.js';
import { type AppConfig, configOf } from '../../gate/config.js';
import { type Guard, listGuards } from '../../gate/guard/settings.js';
import { type Holds, listHolds } from '../../gate/hold/holds.js';
import { type Rollout, readRollouts } from '../../gate/rollout/definition.js';
import { looksLikeSha } from '../../git/objects.js';
import { repositoryOn } from '../../git/refs.js';
import { type CheckedRollout, checkRollout } from '../doctor/examine.js';
import { siftWaived } from '../doctor/finding.js';
import { explainMalformed, mistakesInApplication } from '../doctor/mistakes.js';
import {
  hasUnreadableLabel,
  type Judged,
  leftOutOf,
  noApplication,
  nothingIn,
  placed,
  placeOf,
  together,
  type Warning,
} from './left-out.js';
import { type FleetObject, type FleetOrigin, objectsOf, openFleet } from './open.js';
import { type FleetSet, setInFile, setOf, setsInCluster } from './sets.js';

/** One Application. A malformed one has a `problem`, and neither `application` nor `config`. */
export interface FleetApp {
  app: string;
  application?: Application;
  config?: AppConfig;
  problem?: Problem;
  /** `namespace/name` of the ApplicationSet that owns it. */
  set?: string;
  /** The file that it was read from. */
  file?: string;
  /** What it follows, as far as that can be read. An absent part may be anything. */
  follows: { repo?: string; ref?: string }[];
}

export interface Fleet {
  origin: FleetOrigin;
  settings: Settings;
  /** The real cluster, or one that holds what the files do. */
  cluster: Cluster;
  /** The Applications in the files or the cluster. ApplicationSets are expanded later, at a commit. */
  apps: FleetApp[];
  sets: FleetSet[];
  /** The folders of the charts that were rendered. */
  charts?: string[];
  /** Whether an object is in a namespace that counts. */
  serves(object: unknown): boolean;
  rollouts: Rollout[];
  checkedRollouts: CheckedRollout[];
  /** Absent for a fleet that was read from files. */
  holds?: Holds;
  guards?: Guard[];
  /** What was left out or has no effect, and why. */
  findings: Warning[];
}

/** The whole fleet at once, as an installation would serve it. */
export async function loadFleet(origin: FleetOrigin, given: Settings): Promise<Fleet> {
  const opened = await openFleet(origin, given);
  const { settings, files } = opened;
  const cluster = opened.cluster();
  const leftOut = files ? leftOutOf(files, origin, settings) : [];
  const written = new Map(files?.applications.map((located) => [metadataOf(located.object).uid, located]));
  // By UID, since a listing that restarts repeats objects.
  const byUid = new Map<unknown, { app: FleetApp; mistakes: Judged }>();
  const take = ({ object }: FleetObject): void => {
    const { uid } = metadataOf(object);
    const found = written.get(uid) ?? { object };
    const mistakes = siftWaived(placed(found, mistakesInApplication(object)), object);
    byUid.set(uid ?? object, { app: { ...fleetAppOf(found, settings), file: written.get(uid)?.file }, mistakes });
  };
  for await (const page of opened.applications()) page.forEach(take);
  const takesAll = 'path' in origin && origin.scope === 'all namespaces';
  const serves = (object: unknown): boolean =>
    takesAll || settings.namespaces.includes(String(metadataOf(object).namespace));
  const isServed = ({ object }: FleetObject): boolean => serves(object);
  files?.applications.filter(hasUnreadableLabel).filter(isServed).forEach(take);
  const owners = [...byUid.values()].flatMap(({ app }) => app.set ?? []);
  const { sets, findings: unseen } =
    'cluster' in origin
      ? await setsInCluster(origin, settings, owners)
      : { sets: files?.applicationSets.filter(isServed).map(setInFile) ?? [], findings: [] };
  const apps = [...byUid.values()].map(({ app }) => app);
  const mistakes = [...byUid.values()].map((one) => one.mistakes);
  const { findings } = together([...leftOut, ...mistakes, { findings: unseen, waived: [] }]);
  const configMaps = objectsOf(await opened.rollouts());
  const [rollouts, checkedRollouts] = [readRollouts(configMaps), configMaps.map(checkRollout)];
  const holds = files ? undefined : await listHolds({ cluster, settings, clock: Date });
  const guards = files ? undefined : await listGuards(cluster, settings.argocdNamespace);
  return {
    origin,
    settings,
    cluster,
    apps,
    sets,
    charts: files?.charts,
    serves,
    rollouts,
    checkedRollouts,
    holds,
    guards,
    findings,
  };
}

/** Throws if there is no Application, which would pass for a change that moves nothing. */
export function requireApplications({ origin, settings, sets }: Fleet, count: number, warnings: Warning[]): void {
  if (count === 0) throw noApplication(nothingIn(origin, settings, sets.length > 0), warnings);
}

export function fleetAppOf(found: FleetObject, settings: Settings): FleetApp {
  const [raw, set] = [found.object, setOf(found.object)];
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) {
    const { malformed } = parsed;
    const { code, message, fix } = explainMalformed(raw, malformed);
    const { file, line } = placeOf(found, malformed.field);
    const problem = { code, message: file === undefined ? message : `${file}:${line}: ${message}`, fix };
    return { app: malformed.app, problem, set, follows: seemsToFollow(raw, settings) };
  }
  const config = configOf(parsed.application, settings);
  const gated = config.sources.flatMap((source) => source ?? []);
  const follows = config.problem && gated.length === 0 ? seemsToFollow(raw, settings) : gated;
  return { app: config.app, application: parsed.application, config, problem: config.problem, set, follows };
}

/** The refs that a malformed or unserved Application may follow, so that pushes to them report it. */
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
