import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation } from '../core/argocd/application.js';
import { describeApplication, type Entry } from '../core/config/config.js';
import { messageOf } from '../core/errors.js';
import { unreadableSource } from '../core/inputs/repository-inputs.js';
import type { Snapshots } from '../core/inputs/snapshot.js';
import type { Settings } from '../core/settings.js';
import { remember } from '../core/util/memoize.js';
import { type Remark, refusal, remark } from './finding.js';
import { checkGenerator } from './owner-checks.js';
import { checkIgnored, checkPaths } from './path-checks.js';
import { checkMembership, type Rollout } from './rollout-checks.js';
import { inputFinder } from './source-inputs.js';

/** What Applications are judged against. */
export interface Surroundings {
  settings: Settings;
  snapshots: Snapshots;
  rollouts: Rollout[];
  /** Undefined if there is none. */
  applicationSet(namespace: string, name: string): Promise<unknown>;
}

/** Never throws: what goes wrong with one Application is among its remarks. */
export type Examiner = (app: Application) => Promise<Remark[]>;

/** Use one examiner for a whole fleet, since it reads only once what Applications share. */
export function createExaminer(surroundings: Surroundings): Examiner {
  const { settings, snapshots, rollouts } = surroundings;
  const inputsOf = inputFinder(snapshots, settings);
  const generators = new Map<string, Promise<unknown>>();

  async function checkFiles(app: Application, entry: Entry): Promise<Remark[]> {
    try {
      const sources = await inputsOf(app, entry);
      return [
        ...sources.flatMap((source) => source.remarks),
        ...checkPaths(annotation(app, ANNOTATIONS.paths), sources),
        ...sources.flatMap((source) => checkIgnored(entry.ignore, source)),
      ];
    } catch (error) {
      return [unreadableSource(`Its files could not be read: ${messageOf(error)}`)];
    }
  }

  async function checkOwner(app: Application, entry: Entry): Promise<Remark[]> {
    if (entry.owner?.kind !== 'ApplicationSet' || entry.mode === 'refresh') return [];
    const [namespace, name] = [app.metadata.namespace, entry.owner.name];
    try {
      const generator = await remember(generators, `${namespace}/${name}`, () =>
        surroundings.applicationSet(namespace, name),
      );
      if (generator) return checkGenerator(app, entry, generator);
      return [objectNotChecked(`The ApplicationSet ${name} was not found`, 'With --apps, put it among the files.')];
    } catch (error) {
      return [objectNotChecked(`The ApplicationSet ${name} could not be read`, messageOf(error))];
    }
  }

  return async (app) => {
    const entry = describeApplication(app, settings);
    const refused = entry.problem ? [refusal(entry.problem)] : [];
    if (entry.mode === 'off' || entry.sources.length === 0) return refused;
    const remarks = [
      ...refused,
      ...(await checkOwner(app, entry)),
      ...checkMembership(app, entry, rollouts),
      ...(await checkFiles(app, entry)),
    ];
    // Sources in one repository often have the same thing wrong.
    return [...new Map(remarks.map((one) => [`${one.code} ${one.message}`, one])).values()];
  };
}

export function objectNotChecked(what: string, fix: string): Remark {
  return remark('object-not-checked', `${what}, so it was not checked.`, fix);
}
