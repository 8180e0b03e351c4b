// What a change to an Application's own files does to its hand edits, which depends on the connection to Argo CD's API.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import type { Application } from '../../argocd/application.js';
import type { DriftPolicy, Settings } from '../../common/settings.js';
import { configOf } from '../config.js';
import { type Guard, serves } from '../guard/settings.js';
import type { Overview } from './overview.js';

/** The installation's connection, and not the caller's. A dry run tells only its report. */
export function isConnected({ controls, report }: Overview): boolean {
  return ((report?.dryRun ? undefined : controls?.guard?.spec.isConnected) ?? report?.isConnected) === true;
}

/** Whether its installation keeps its hand edits through a deployment. */
export function keepsThroughSyncs(app: Application, settings: Settings, guards: Guard[]): boolean {
  const spec = guards.find((guard) => serves(guard.spec, app))?.spec;
  if (!spec?.isConnected) return false;
  const { defaultOnDrift = settings.defaultOnDrift } = spec;
  return configOf(app, { ...settings, defaultOnDrift }).onDrift === 'keep';
}

const WHOLE = "a change to an Application's own files syncs it whole, and overwrites its hand edits";
const WAITS = "a change to an Application's own files waits while it has hand edits, and then syncs it whole";
const HOW_TO_CONNECT =
  'To keep them, connect it with ARGOCD_SERVER and ARGOCD_AUTH_TOKEN: see "pathgate install" and docs/deployment.md.';

/** Sentences for the head of `status`. */
export function connectionLines(connected: boolean, byDefault: DriftPolicy): string[] {
  const fate = byDefault === 'hold' ? WAITS : WHOLE;
  if (!connected) return [`pathgate is not connected to Argo CD's API, so ${fate}.`, HOW_TO_CONNECT];
  const lead = "pathgate is connected to Argo CD's API";
  return byDefault === 'keep'
    ? [`${lead}, so hand edits are kept through deployments. "pathgate drift" shows them.`]
    : [
        `${lead}, but by default ${fate}.`,
        `Hand edits are kept through deployments where ${ANNOTATIONS.onDrift} is keep.`,
      ];
}
