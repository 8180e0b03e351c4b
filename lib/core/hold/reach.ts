import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, sourcesOf } from '../argocd/application.js';
import { revisionsIn } from '../argocd/sources.js';
import { activeOperation, byPathgate, isFullSync } from '../argocd/status.js';
import { type AppConfig, configOf, hasUnpinnedSource, pinsOf } from '../config/config.js';
import { fixedCommits, parsePinned } from '../config/pin-annotations.js';
import { shortSha } from '../git/objects.js';
import type { Problem } from '../problem.js';
import type { Mode, Settings } from '../settings.js';

// Without the guard a hold stops pathgate, and not Argo CD. This says where that is not enough.

export function obeysHolds(mode: Mode): boolean {
  return mode !== 'refresh' && mode !== 'off';
}

/** A command does not know the installation's default mode, but an Application shows how it has been served. */
export function configAsServed(app: Application, settings: Settings): AppConfig {
  if (annotation(app, ANNOTATIONS.mode) !== undefined || ['pin', 'sync', 'off'].includes(settings.defaultMode))
    return configOf(app, settings);
  const wasSynced = !autoSyncIsOn(app) && app.status?.history?.some(({ initiatedBy }) => byPathgate(initiatedBy));
  return configOf(app, {
    ...settings,
    defaultMode: parsePinned(app) ? 'pin' : wasSynced ? 'sync' : settings.defaultMode,
  });
}

/** Why a hold would not keep changes from this Application. */
export function holdWouldFail(app: Application, config: AppConfig): Problem | undefined {
  const { mode, problem, sources } = config;
  if (!obeysHolds(mode)) return modeIgnoresHolds(mode, annotation(app, ANNOTATIONS.mode) === undefined);
  if (mode === 'guard') return undefined;
  const isPinned = mode === 'pin' && sources.some(Boolean) && !hasUnpinnedSource(config);
  if (!autoSyncIsOn(app) || isPinned) return undefined;
  const unpinned = sources.some(Boolean)
    ? {
        message: 'it is not pinned yet',
        fix: 'try again after the next sweep; "pathgate explain" says if more is wrong',
      }
    : { message: 'none of its sources is gated', fix: 'turn its auto-sync off, or set GITHUB_SERVER_URL to its host' };
  const { message, fix } = problem ?? unpinned;
  return { code: 'hold-ineffective', message: `Argo CD's auto-sync deploys it whatever is held: ${message}`, fix };
}

export function modeIgnoresHolds(mode: Mode, isDefault = false): Problem {
  const why =
    mode === 'off'
      ? 'its mode is off, so pathgate has no say in what is deployed'
      : 'in mode refresh Argo CD polls and syncs by itself, so a hold would stop nothing';
  const orDefault = isDefault ? '; if the installation has another default mode, pass --default-mode' : '';
  const fix = `give it the mode guard${orDefault}. To freeze it at once, turn its auto-sync off in Argo CD`;
  return { code: 'hold-ineffective', message: why, fix };
}

/** Sentences about what may still reach an Application that has just been held. */
export function holdWarnings(app: Application, config: AppConfig): string[] {
  const named = (revisions: (string | null)[]): string =>
    revisions.flatMap((one) => (one ? shortSha(one) : [])).join(', ');
  const active = activeOperation(app)?.operation;
  const isAuto = autoSyncIsOn(app);
  const isGuarded = config.mode === 'guard';
  const pins = pinsOf(config);
  const recorded = revisionsIn(app.status?.operationState?.syncResult);
  const isUnsynced = isAuto && pins.some((pin, index) => pin && !recorded[index]?.startsWith(pin));
  const [fixed, sources] = [fixedCommits(app), sourcesOf(app)];
  const isExact = (index: number): boolean => /^v?\d+\.\d+\.\d+\S*$/.test(sources[index]?.targetRevision ?? '');
  const floating = config.sources.findIndex((source, index) => !source && !fixed[index] && !isExact(index));
  const warnings = [
    active &&
      !active.sync?.dryRun &&
      `A sync${isFullSync(active) && revisionsIn(active.sync)[0] ? ` of ${named(revisionsIn(active.sync))}` : ''} is already running, and the hold does not end it.`,
    !active && isUnsynced && `It is already pinned to ${named(pins)}, which Argo CD may still sync.`,
    isAuto &&
      floating >= 0 &&
      !isGuarded &&
      `Source ${floating + 1} is not gated, so Argo CD still syncs a new version of it.`,
    isAuto &&
      app.spec.syncPolicy?.automated?.selfHeal &&
      `selfHeal is on, so Argo CD still reverts manual changes${isGuarded ? ', until the next commit to its branch' : ''}.`,
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}
