import type { Application } from '../argocd/application.js';
import { configOf } from '../config/config.js';
import { type Hold, unreadableHoldProblem } from '../hold/hold.js';
import { holdWouldFail, modeIgnoresHolds, obeysHolds } from '../hold/reach.js';
import type { Problem } from '../problem.js';
import { type AppRecord, isHandedOver } from '../record/schema.js';
import { DEFAULT_SETTINGS } from '../settings.js';

export interface HoldStatus extends Omit<Hold, 'id'> {
  /** The commits whose changes wait, oldest first. */
  waiting: string[];
}

export function holdStatusOf({ hold, target }: AppRecord): HoldStatus | undefined {
  if (!hold) return undefined;
  const { configMap, by, reason, since, until, fault } = hold;
  const waits = !target.end && !isHandedOver(target) && target.commit;
  return { configMap, by, reason, since, until, fault, waiting: waits ? [...(target.behind ?? []), waits] : [] };
}

/** What is wrong with the hold that names an Application. One that holds nothing must not look as if it did. */
export function holdProblems({ mode }: AppRecord, hold: Hold | undefined, app?: Application, host?: string): Problem[] {
  if (!hold) return [];
  const settings = {
    ...DEFAULT_SETTINGS,
    defaultMode: mode,
    githubServerUrl: host ?? DEFAULT_SETTINGS.githubServerUrl,
  };
  const futile = obeysHolds(mode) ? app && holdWouldFail(app, configOf(app, settings)) : modeIgnoresHolds(mode);
  return [
    unreadableHoldProblem(hold),
    futile && { ...futile, message: `the hold in the ConfigMap ${hold.configMap} has no effect: ${futile.message}` },
  ].filter((problem) => problem !== undefined);
}
