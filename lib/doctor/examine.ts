import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation } from '../core/argocd/application.js';
import { type AppConfig, configOf } from '../core/config/config.js';
import { messageOf } from '../core/errors.js';
import { inputFinder } from '../core/inputs/application.js';
import type { Snapshots } from '../core/inputs/snapshot.js';
import type { Settings } from '../core/settings.js';
import { memoize } from '../core/util/memoize.js';
import { checkSource } from './checked-source.js';
import { type Finding, finding, problemFinding } from './finding.js';
import { unreadableSource } from './gap-findings.js';
import { checkGenerator } from './owner-checks.js';
import { checkIgnored, checkPaths } from './path-checks.js';
import { type CheckedRollout, checkMembership } from './rollout-checks.js';

/** What Applications are judged against. */
export interface Surroundings {
  settings: Settings;
  snapshots: Snapshots;
  rollouts: CheckedRollout[];
  /** Undefined if there is none. */
  applicationSet(namespace: string, name: string): Promise<unknown>;
}

/** Never throws: what goes wrong with one Application is among its findings. */
export type Examiner = (app: Application) => Promise<Finding[]>;

/** Use one examiner for a whole fleet, since it reads only once what Applications share. */
export function createExaminer(surroundings: Surroundings): Examiner {
  const { settings, snapshots, rollouts } = surroundings;
  const inputsOf = inputFinder(snapshots, settings);
  const generators = new Map<string, Promise<unknown>>();

  async function checkFiles(app: Application, config: AppConfig): Promise<Finding[]> {
    try {
      const sources = (await inputsOf(app, config)).map((inputs) => checkSource(inputs, app, config, settings));
      return [
        ...sources.flatMap((source) => source.findings),
        ...checkPaths(annotation(app, ANNOTATIONS.paths), sources),
        ...sources.flatMap((source) => checkIgnored(config.ignore, source)),
      ];
    } catch (error) {
      return [unreadableSource(`Its files could not be read: ${messageOf(error)}`)];
    }
  }

  async function checkOwner(app: Application, config: AppConfig): Promise<Finding[]> {
    if (config.owner?.kind !== 'ApplicationSet' || config.mode === 'refresh') return [];
    const [namespace, name] = [app.metadata.namespace, config.owner.name];
    try {
      const generator = await memoize(generators, `${namespace}/${name}`, () =>
        surroundings.applicationSet(namespace, name),
      );
      if (generator) return checkGenerator(app, config, generator);
      return [objectNotChecked(`The ApplicationSet ${name} was not found`, 'With --apps, put it among the files.')];
    } catch (error) {
      return [objectNotChecked(`The ApplicationSet ${name} could not be read`, messageOf(error))];
    }
  }

  return async (app) => {
    const config = configOf(app, settings);
    const problems = config.problem ? [problemFinding(config.problem)] : [];
    if (config.mode === 'off' || config.sources.length === 0) return problems;
    const findings = [
      ...problems,
      ...(await checkOwner(app, config)),
      ...checkMembership(app, config, rollouts),
      ...(await checkFiles(app, config)),
    ];
    // Sources in one repository often have the same thing wrong.
    return [...new Map(findings.map((one) => [`${one.code} ${one.message}`, one])).values()];
  };
}

export function objectNotChecked(what: string, fix: string): Finding {
  return finding('object-not-checked', `${what}, so it was not checked.`, fix);
}
