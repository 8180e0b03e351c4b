// Which proofs a function runs, and in what order. `serve` runs them all.

import type { ArgoProbe } from '../../argocd/api.js';
import { NO_WEBHOOK } from '../../common/names.js';
import type { BaseContext } from '../context.js';
import {
  type ClusterLinks,
  emptySample,
  proveGuardLink,
  proveList,
  provePatch,
  proveRights,
  proveServed,
  type Sample,
} from './cluster.js';
import { type GitHubLinks, proveGitHub } from './github.js';
import { holds, isBroken, type Proof, tryLink } from './link.js';
import type { Asked } from './repeat.js';

/** Argo CD's rights go by project, so one Application stands for each of the first few. */
const PROJECTS_TRIED = 10;

/** What one function uses. */
export interface Used {
  cluster: ClusterLinks['cluster'];
  /** The preview function, which has only the rights to read. */
  onlyReads?: boolean;
  /** It also says whether any Application is served. */
  sweeps?: boolean;
  /** Null if it would use Argo CD's API, and there is no connection. */
  argo?: ArgoProbe | null;
  github?: GitHubLinks['github'];
}

/** The cluster's links, and those that need to know its Applications. It never throws, and ends by `deadline`. */
export async function proveLinks(context: BaseContext, used: Used, asked: Asked): Promise<Proof[]> {
  const { cluster, onlyReads = false, sweeps, argo, github } = used;
  const { deadline } = asked;
  const links = { cluster, settings: context.settings };
  const sample = emptySample();
  const listing = tryLink('cluster', deadline, () => proveList(links, sample));

  async function inCluster(): Promise<Proof[]> {
    const list = await listing;
    // Nothing else can be tried, and the one cause is said once.
    if (sample.listed.size === 0) return list;
    const [rights, patch] = await Promise.all([
      tryLink('rights', deadline, () => proveRights(links, onlyReads)),
      onlyReads ? [] : tryLink('patch', deadline, () => provePatch(links, sample)),
    ]);
    const untried: Proof = {
      link: 'guard',
      outcome: 'unknown',
      message: 'it cannot be tried while a patch is refused',
    };
    const guard = onlyReads
      ? []
      : patch.some(isBroken)
        ? [untried]
        : await tryLink('guard', deadline, () => proveGuardLink(links, sample));
    const served = sweeps && !list.some(isBroken) ? [proveServed(links, sample)] : [];
    return [...list, ...patch, ...rights, ...guard, ...served];
  }

  // A cluster that hangs must leave the other links their time.
  const sampled = tryLink('cluster', Date.now() + (deadline - Date.now()) / 5, () => listing);
  const repos = (): string[] => [
    ...new Set(sample.served.flatMap(({ config }) => config.sources.flatMap((source) => source?.repo ?? []))),
  ];
  const onGitHub = (connection: GitHubLinks['github']): Promise<Proof[]> =>
    proveGitHub(
      { ...context, deadline },
      {
        github: connection,
        repos: repos(),
        webhookUrl: context.isSweepAlone ? NO_WEBHOOK : asked.webhookUrl,
        redeliver: asked.kind === 'check',
        broken: asked.before,
      },
    );
  const proofs = await Promise.all([
    inCluster(),
    argo === undefined ? [] : tryLink('argocd', deadline, () => sampled.then(() => proveArgo(argo, sample))),
    github ? tryLink('github', deadline, () => sampled.then(() => onGitHub(github))) : [],
  ]);
  return proofs.flat();
}

async function proveArgo(argo: ArgoProbe | null, { served }: Sample): Promise<Proof> {
  const link = 'argocd';
  if (!argo) return holds(link, "not connected, so a change to an Application's own files syncs it whole");
  const byProject = new Map(served.toReversed().map(({ app }) => [app.spec.project, app]));
  await argo.reach([...byProject.values()].slice(-PROJECTS_TRIED));
  return holds(
    link,
    `its API takes the token${served[0] ? ', which may get the Applications' : '; there is no Application to get'}`,
  );
}
