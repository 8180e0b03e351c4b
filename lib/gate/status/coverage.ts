// Which Applications keep their hand edits through an unrelated commit, and what would cure each of the others.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import {
  type Application,
  annotation,
  appName,
  autoSyncIsOn,
  selfHeals,
  syncedSources,
} from '../../argocd/application.js';
import { fixedCommits } from '../../argocd/sources.js';
import { memoize } from '../../common/collections.js';
import { messageOf, type Problem } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { type AppConfig, configOf, isFollowed } from '../config.js';
import { GUARD_MISSING, NOT_INSTALLED, proveGuard } from '../guard/proof.js';
import { type Guard, serves } from '../guard/settings.js';
import { keepsThroughSyncs } from './connection.js';

export interface Coverage {
  total: number;
  kept: number;
  exceptions: (Problem & { apps: string[] })[];
}

const SELF_HEAL: Problem = {
  code: 'self-heal',
  message: 'its selfHeal is on, so Argo CD reverts hand edits at once',
  fix: 'nothing, if that is meant; otherwise set spec.syncPolicy.automated.selfHeal to false',
};

const ROLLING_SYNC: Problem = {
  code: 'rolling-sync',
  message: 'its ApplicationSet syncs it with RollingSync whenever it is OutOfSync',
  fix: 'remove spec.strategy from the ApplicationSet; a pathgate rollout can give the same stages',
};

const WATCHES_EVERYTHING: Problem = {
  code: 'watches-everything',
  message: 'it watches its whole repository, so every commit counts as a change to it',
  fix: `set ${ANNOTATIONS.paths} to what it reads; "pathgate doctor" says why, and whether more is needed`,
};

export const NOT_SWEPT: Problem = {
  code: 'not-swept',
  message: 'the guard is installed, but no running pathgate has told it of this repository',
  fix: 'start pathgate without a dry run, and wait for its first sweep',
};

const DRY_RUN: Problem = {
  code: 'dry-run',
  message: 'this is a dry run; with the guard, it would keep them',
  fix: 'run "pathgate install", and end the dry run',
};

/** What reverts its hand edits although the guard is in force. */
function exceptionOf(
  app: Application,
  config: AppConfig,
  settings: Settings,
  watchesEverything: boolean,
): Problem | undefined {
  const { mode, sources, problem } = config;
  if (app.status?.history?.at(-1)?.initiatedBy?.username === 'applicationset-controller') return ROLLING_SYNC;
  if (!autoSyncIsOn(app)) return undefined;
  if (selfHeals(app)) return SELF_HEAL;
  const fixed = fixedCommits(app);
  // A chart's new version is a change to the Application. A commit to a Git repository need not be.
  const moving = syncedSources(app).flatMap(({ chart }, at) => (chart || (fixed[at] && !sources[at]) ? [] : at));
  if (moving.length === 0) return undefined;
  if (mode === 'off' || mode === 'refresh') {
    const isOwn = annotation(app, ANNOTATIONS.mode) !== undefined;
    const fix = isOwn ? `remove the annotation ${ANNOTATIONS.mode}` : 'give the installation the default mode guard';
    return { code: 'opted-out', message: `its mode is ${mode}`, fix: `nothing, if that is meant; otherwise ${fix}` };
  }
  if (problem) return problem;
  if (moving.some((at) => !sources[at])) {
    return {
      code: 'other-host',
      message: `it has a Git source that is not on ${settings.githubServerUrl}, and any commit there makes Argo CD sync it`,
      fix: 'fix that source at a commit or a tag; or, if the host is GitHub Enterprise, set githubServerUrl (GITHUB_SERVER_URL)',
    };
  }
  // A hydration commits only manifests that differ, so it does no harm that every dry commit causes one.
  if (app.spec.sourceHydrator) return undefined;
  const hasNoPaths = sources.some((source) => source && !source.auto && source.paths.includes(''));
  return watchesEverything || hasNoPaths ? WATCHES_EVERYTHING : undefined;
}

export interface CoverageCount {
  /** `watchesEverything`: reading its files has shown that every commit counts as a change to it. */
  add(app: Application, watchesEverything: boolean): void;
  /** `prove` is asked about one of the guarded Applications. `fault` is what it said. */
  finish(prove: (app: Application) => Promise<Problem | undefined>): Promise<{ coverage: Coverage; fault?: Problem }>;
}

/** Holds one name for each Application. `guards` is absent for Applications from files, which count as if it were installed. */
export function countCoverage(settings: Settings, guards?: Guard[]): CoverageCount {
  const exceptions = new Map<string, Coverage['exceptions'][number]>();
  const seen = new Set<string>();
  const relying: string[] = [];
  let probe: Application | undefined;
  let isGuardWanted = false;
  const except = (problem: Problem, apps: string[]): void => {
    const { apps: all } = memoize(exceptions, `${problem.message} ${problem.fix}`, () => ({ ...problem, apps: [] }));
    for (const app of apps) all.push(app);
  };

  return {
    add(app, watchesEverything) {
      const name = appName(app);
      if (seen.size === seen.add(name).size) return;
      const config = configOf(app, settings);
      const guarded = config.mode === 'guard' && isFollowed(config);
      const isServed = guarded && guards?.some(({ spec }) => serves(spec, app));
      // An earlier policy left hydrators alone, so the proof takes one if there is one.
      if (isServed && (app.spec.sourceHydrator || !probe)) probe = app;
      if (guarded) isGuardWanted = true;
      const found = exceptionOf(app, config, settings, watchesEverything);
      const isCured = found === WATCHES_EVERYTHING && keepsThroughSyncs(app, settings, guards ?? []);
      const problem = isCured ? undefined : found;
      if (problem) except(problem, [name]);
      else if (!guarded || !guards || !autoSyncIsOn(app)) return;
      else if (settings.dryRun) except(DRY_RUN, [name]);
      else if (isServed) relying.push(name);
      else except(guards[0] ? NOT_SWEPT : NOT_INSTALLED, [name]);
    },

    async finish(prove) {
      const isProvable = guards !== undefined && isGuardWanted && !settings.dryRun;
      const fault = !isProvable ? undefined : probe ? await prove(probe) : guards[0] ? undefined : NOT_INSTALLED;
      if (fault && relying[0]) except(fault, relying);
      const all = [...exceptions.values()].sort(
        (a, b) => Number(b.code === GUARD_MISSING) - Number(a.code === GUARD_MISSING) || b.apps.length - a.apps.length,
      );
      const kept = all.reduce((left, { apps }) => left - apps.length, seen.size);
      return { coverage: { total: seen.size, kept, exceptions: all }, fault };
    },
  };
}

export function coverageLine({ kept, total }: Coverage): string {
  return `${kept.toLocaleString('en-US')} of ${total.toLocaleString('en-US')} keep hand edits`;
}

/** For a person who may not patch Applications, `otherwise` stands in for the dry run. */
export function proofBy(
  cluster: Pick<Cluster, 'tryPatchApplication'>,
  otherwise: (cause: string) => Problem | undefined,
): (app: Application) => Promise<Problem | undefined> {
  return (app) => proveGuard(cluster, app).catch((error: unknown) => otherwise(messageOf(error)));
}

export function unproved(cause: string): Problem {
  return {
    code: 'guard-unproved',
    message: `nobody can tell whether the guard is in force: ${cause}`,
    fix: 'run this with the right to patch Applications, which the dry run that proves it needs',
  };
}
