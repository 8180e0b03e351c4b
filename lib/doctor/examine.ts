import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation } from '../core/argocd/application.js';
import type { OwnerObject } from '../core/argocd/ignore-rules.js';
import { asDeployedBy, ownerOf } from '../core/argocd/ownership.js';
import { type AppConfig, configOf } from '../core/config/config.js';
import { messageOf } from '../core/errors.js';
import type { Snapshots } from '../core/inputs/snapshot.js';
import type { Settings } from '../core/settings.js';
import { checkAuto } from './auto-checks.js';
import { checkSource } from './checked-source.js';
import { type Finding, finding } from './finding.js';
import { unreadableSource } from './gap-findings.js';
import { checkMode, checkOverrides } from './mode-checks.js';
import { checkOwnership } from './owner-checks.js';
import { checkIgnored, checkPaths } from './path-checks.js';
import { type CheckedRollout, checkMembership } from './rollout-checks.js';
import { inputFinder } from './source-inputs.js';

/** What Applications are judged against. */
export interface Surroundings {
  settings: Settings;
  snapshots: Snapshots;
  rollouts: CheckedRollout[];
  /** The owner that the cluster's marks name. Undefined if there is no such object. */
  readOwner(app: Application): Promise<OwnerObject | undefined>;
  /** The Application that deploys a file, which shows before any cluster has marked what is in it. */
  parentOf?(file: string): Promise<OwnerObject | undefined>;
}

/** Never throws: what goes wrong with one Application is among its findings. */
export type Examiner = (app: Application, file?: string) => Promise<Finding[]>;

/** Use one examiner for a whole fleet, since it reads only once what Applications share. */
export function createExaminer(surroundings: Surroundings): Examiner {
  const { settings, snapshots, rollouts } = surroundings;
  const inputsOf = inputFinder(snapshots, settings);

  async function checkFiles(app: Application, config: AppConfig): Promise<Finding[]> {
    try {
      const sources = (await inputsOf(app, config)).map((inputs) => checkSource(inputs, app, config, settings));
      return [
        ...sources.flatMap((source) => source.findings),
        ...(await Promise.all(sources.map((source) => checkOverrides(app, config, source)))).flat(),
        ...(config.recipe
          ? sources.flatMap((source) => checkAuto(config, source))
          : checkPaths(annotation(app, ANNOTATIONS.paths), sources)),
        ...sources.flatMap((source) => checkIgnored(config.ignore, source)),
      ];
    } catch (error) {
      return [unreadableSource(`Its files could not be read: ${messageOf(error)}`)];
    }
  }

  async function checkOwner(app: Application, config: AppConfig, parent: OwnerObject | undefined): Promise<Finding[]> {
    const who = `The ${config.owner?.kind} ${config.owner?.name}`;
    try {
      const owner = parent ?? (await surroundings.readOwner(app));
      // The tracking label is also one that charts set for other reasons.
      const matters = config.mode === 'pin' || (config.mode === 'sync' && config.owner?.kind === 'ApplicationSet');
      const isMissing = config.owner && !owner && matters && !config.problem;
      const missing = isMissing
        ? [objectNotChecked(`${who} was not found`, 'With --apps, put it among the files.')]
        : [];
      return [...checkOwnership(app, config, owner), ...missing];
    } catch (error) {
      return [
        ...checkOwnership(app, config, undefined),
        objectNotChecked(`${who} could not be read`, messageOf(error)),
      ];
    }
  }

  return async (written, file) => {
    const parent = file === undefined || ownerOf(written) ? undefined : await surroundings.parentOf?.(file);
    const app = parent ? asDeployedBy(parent.name, written) : written;
    const config = configOf(app, settings);
    const own = [...checkMode(app, config), ...(await checkOwner(app, config, parent))];
    if (config.mode === 'off' || config.sources.length === 0) return own;
    const findings = [...own, ...checkMembership(app, config, rollouts), ...(await checkFiles(app, config))];
    // Sources in one repository often have the same thing wrong.
    return [...new Map(findings.map((one) => [`${one.code} ${one.message}`, one])).values()];
  };
}

export function objectNotChecked(what: string, fix: string): Finding {
  return finding('object-not-checked', `${what}, so it was not checked.`, fix);
}
