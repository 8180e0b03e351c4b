// The links to the cluster. They need no sweep, and write nothing: each patch is a server-side dry run.

import pMap from 'p-map';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, appName, asApplication } from '../../argocd/application.js';
import { installCommand } from '../../common/install-command.js';
import type { Cluster, Right, RightsReview } from '../../common/ports.js';
import { redacted } from '../../common/redact.js';
import type { Settings } from '../../common/settings.js';
import { firstFew } from '../../common/text.js';
import { type AppConfig, configOf, isFollowed } from '../config.js';
import { rightsOf } from '../guard/manifests.js';
import { NOT_INSTALLED, verdictIn, whyNotInForce } from '../guard/proof.js';
import { addToCensus, type Census, emptyCensus, nothingServed, whyPassedOver } from '../status/census.js';
import { holds, type Proof } from './link.js';

const AT_ONCE = 8;
const SHOWN = 4;

export interface ClusterLinks {
  cluster: Cluster & RightsReview;
  settings: Settings;
}

/** Of each namespace, the pages up to the first that has a served Application. */
export interface Sample {
  /** The namespaces that could be listed, each with an Application to try things on if it has one. */
  listed: Map<string, Application | undefined>;
  served: { app: Application; config: AppConfig }[];
  census: Census;
}

export function emptySample(): Sample {
  return { listed: new Map(), served: [], census: emptyCensus() };
}

/** Fills `sample` as it goes, so that one namespace that fails or hangs leaves the others proved. */
export async function proveList({ cluster, settings }: ClusterLinks, sample: Sample): Promise<Proof> {
  async function list(namespace: string): Promise<void> {
    let first: Application | undefined;
    for await (const page of cluster.listApplications(namespace, settings.selector)) {
      const seen = page
        .flatMap((raw) => asApplication(raw) ?? [])
        .map((app) => ({ app, config: configOf(app, settings) }));
      for (const { app, config } of seen) {
        addToCensus(sample.census, config.app, whyPassedOver(app, settings, config) ?? isFollowed(config));
      }
      const served = seen.filter(({ config }) => isFollowed(config));
      sample.served.push(...served);
      first = served[0]?.app ?? first ?? seen.find(({ config }) => !config.problem)?.app;
      if (served[0]) break;
    }
    sample.listed.set(namespace, first);
  }
  await allOrFirstError(settings.namespaces, list);
  return holds('cluster', `it lists Applications in ${firstFew(settings.namespaces, SHOWN)}`);
}

/** The same error whichever call was quickest, so that the functions say it alike. */
async function allOrFirstError<T>(items: T[], each: (item: T) => Promise<void>): Promise<void> {
  const attempt = (item: T): Promise<unknown[]> =>
    each(item).then(
      () => [],
      (error: unknown) => [error],
    );
  const errors = (await pMap(items, attempt, { concurrency: AT_ONCE })).flat();
  if (errors.length > 0) throw errors[0];
}

export function proveServed({ settings }: ClusterLinks, { census, served }: Sample): Proof {
  const link = 'applications';
  const problem = nothingServed(census, settings);
  if (problem) {
    // A new Argo CD has none yet, and an installation may be there for ApplicationSets alone.
    const outcome = census.seen === 0 || settings.applicationSets ? 'unknown' : 'broken';
    return { link, outcome, message: problem.message, fix: problem.fix };
  }
  if (served[0]) return holds(link, `some are served, such as ${served[0].config.app}`);
  return {
    link,
    outcome: 'broken',
    message: 'each has a fault of its own',
    fix: 'run "pathgate status", which names them',
  };
}

const isPatch = ({ resource, verb }: Right): boolean => resource === 'applications' && verb === 'patch';

export async function provePatch({ cluster }: ClusterLinks, { listed }: Sample): Promise<Proof[]> {
  const link = 'patch';
  const patch = { metadata: { annotations: { [ANNOTATIONS.refresh]: 'normal' } } };
  const faults: Proof[] = [];
  await allOrFirstError([...listed].sort(), async ([namespace, app]) => {
    const refusal =
      app && (await unlessGone(cluster, app, () => cluster.tryPatchApplication(namespace, app.metadata.name, patch)));
    if (!app || refusal === GONE) {
      const right = { namespace, group: 'argoproj.io', resource: 'applications', verb: 'patch' };
      faults.push(...(await lacking(link, cluster, [right])));
    } else if (refusal !== undefined && !verdictIn(refusal)) {
      // In a dry run the guard also judges an auto-sync that is already under way, which says nothing about this patch.
      const message = `an admission rule refuses a dry run of a patch of ${appName(app)}: ${redacted(refusal)}`;
      faults.push({ link, outcome: 'broken', message, fix: "exempt pathgate's identity from that rule" });
    }
  });
  if (faults[0]) return faults;
  const isTried = [...listed.values()].every(Boolean);
  return [
    holds(
      link,
      isTried ? 'a dry run of a patch is taken' : 'it may patch, but a namespace has no Application to try that on',
    ),
  ];
}

const GONE = Symbol('gone');

/** An Application that was deleted since the list breaks no link. */
async function unlessGone<T>(
  cluster: Cluster,
  { metadata }: Application,
  attempt: () => Promise<T>,
): Promise<T | typeof GONE> {
  try {
    return await attempt();
  } catch (error) {
    if ((await cluster.getApplication(metadata.namespace, metadata.name)) === undefined) return GONE;
    throw error;
  }
}

/** All else that `install` gives. */
export async function proveRights({ cluster, settings }: ClusterLinks, preview: boolean): Promise<Proof[]> {
  const rights = rightsOf({ ...settings, preview }).filter((right) => !isPatch(right));
  const faults = await lacking('rights', cluster, rights);
  return faults[0] ? faults : [holds('rights', 'it has the other rights that "pathgate install" gives')];
}

async function lacking(link: string, cluster: RightsReview, rights: Right[]): Promise<Proof[]> {
  const review = async (right: Right): Promise<Right & Awaited<ReturnType<RightsReview['review']>>> => ({
    ...right,
    ...(await cluster.review(right)),
  });
  const missing = (await pMap(rights, review, { concurrency: AT_ONCE })).filter(({ isAllowed }) => !isAllowed);
  if (!missing[0]) return [];
  const named = missing.map(({ verb, resource, namespace }) => `${verb} ${resource} in ${namespace}`);
  return [{ link, outcome: 'broken', message: `pathgate may not ${firstFew(named, SHOWN)}`, fix: missing[0].cure }];
}

export async function proveGuardLink({ cluster, settings }: ClusterLinks, { listed, served }: Sample): Promise<Proof> {
  const link = 'guard';
  if (settings.defaultMode !== 'guard' && !served.some(({ config }) => config.mode === 'guard')) {
    return holds(link, `it is not needed, since the default mode is ${settings.defaultMode}`);
  }
  const isInstalled = (await cluster.getOwn('guards', settings.argocdNamespace, settings.installation)) !== undefined;
  const app = settings.namespaces.map((namespace) => listed.get(namespace)).find(Boolean);
  const problem = !isInstalled
    ? NOT_INSTALLED
    : app
      ? await unlessGone(cluster, app, () => whyNotInForce(cluster, app, settings.installation))
      : GONE;
  if (problem === undefined) return holds(link, 'it refuses a dry run of an auto-sync');
  if (problem === GONE) {
    const message = 'it is installed, but there is no Application on which to see it refuse';
    return { link, outcome: 'unknown', message, fix: 'create one, and run "pathgate check" again' };
  }
  const fix = `run "${installCommand(settings)}" as a cluster administrator; it needs Kubernetes 1.30 or later`;
  return { link, outcome: 'broken', message: problem.message, fix };
}
