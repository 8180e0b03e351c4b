import { type Application, sourcesOf } from '../argocd/application.js';
import { destinationOf, syncedDestination } from '../argocd/destination.js';
import { revisionsIn, specDigest } from '../argocd/sources.js';
import { lastDeployment } from '../argocd/status.js';
import { type AppConfig, configKey, hasUnpinnedSource, withoutPins } from '../config/config.js';
import { wasPinnedBy } from '../config/pin-annotations.js';
import type { Problem } from '../problem.js';
import type { Mode } from '../settings.js';
import { clipped } from '../util/clipped.js';
import { baselinePosition, openingCause } from './baseline.js';
import { withProgress } from './on-step.js';
import { replaceTarget } from './replace-target.js';
import { type AppRecord, newTarget, type Position, type Staging, type Target, type TrackedSource } from './schema.js';
import { type StagingEvent, transition } from './staging.js';

// The sweep's decision: what the table should hold for an Application that is new or was edited.

/** Gives back `stored` itself if nothing that matters has changed. */
export function onConfig(stored: AppRecord | undefined, app: Application, config: AppConfig, now: number): AppRecord {
  const record = withTarget(stored, app, config, now);
  // Neither of these bears on a decision, so they are no part of the key.
  const { caveat } = config;
  const destination = syncedDestination(app) ?? record.destination ?? destinationOf(app.spec);
  const isKnown = destination === record.destination && caveat?.message === record.caveat?.message;
  return isKnown ? record : { ...record, caveat, destination };
}

function withTarget(stored: AppRecord | undefined, app: Application, config: AppConfig, now: number): AppRecord {
  const key = configKey(app, config);
  // After a failed comparison Argo CD does not say, and the fix may be in a file that only the plugin reads.
  const known = config.recipe && (config.plugins ?? stored?.plugins);
  const plugins = known?.length ? known : undefined;
  const hasSamePlugins = !config.recipe || String(stored?.plugins) === String(plugins);
  if (stored?.key === key && !stored.refusal && hasSamePlugins) return stored;
  const described = {
    key,
    specDigest: specDigest(app, config.sources),
    seenAt: Math.max(now, (stored?.seenAt ?? 0) + 1),
    mode: config.mode,
    sources: withoutPins(config.sources),
    ignore: config.ignore,
    recipe: config.recipe,
    plugins,
  };
  // Under another mode, or while it was refused, the Application may have gone anywhere.
  if (!stored || stored.refusal || stored.mode !== config.mode) {
    const positions = config.sources.map(
      (source, index) => source && baselinePosition(app, config, index, source, stored?.syncStartedAfter),
    );
    const cause = openingCause(app, config, stored?.syncStartedAfter);
    const target = firstTarget(config.uid, (stored?.target.number ?? 0) + 1, cause, now);
    return {
      v: 1,
      uid: config.uid,
      app: config.app,
      ...described,
      rollouts: [],
      hold: stored?.hold,
      syncStartedAfter: stored?.syncStartedAfter,
      positions,
      target: { ...target, staging: stored && stagingOnReturn(stored, app, positions) },
    };
  }
  return afterEdit(stored, { ...stored, ...described, problem: undefined }, app, config, now);
}

/**
 * A member may get no new target for a change that it has not passed: a person or auto-sync has brought it that, or the
 * branch is back at it. So it is judged as it stands.
 */
function stagingOnReturn(stored: AppRecord, app: Application, positions: (Position | null)[]): Staging | undefined {
  const staging = transition(stored.target.staging, editOf(stored, app));
  const unpinned = stored.refusal && positions.find((position) => position?.takeHead);
  const change =
    positions.find((position) => position?.left)?.left?.from ?? unpinned?.revision ?? stored.target.awaited;
  return change && stored.rollouts.length > 0
    ? transition(staging, { kind: 'superseded', change, byEdit: true })
    : staging;
}

function firstTarget(uid: string, number: number, cause: Target['cause'] | undefined, now: number): Target {
  if (cause) return newTarget(uid, number, cause, now);
  const end = { outcome: 'nothing to sync', at: now, message: 'taken over as it was deployed' } as const;
  return { ...newTarget(uid, number - 1, 'baseline', now), end };
}

function afterEdit(stored: AppRecord, edited: AppRecord, app: Application, config: AppConfig, now: number): AppRecord {
  const origins = matchSources(stored.sources, edited.sources);
  const sourcesEdited = stored.specDigest !== edited.specDigest;
  const hasNewSource = config.sources.some((source, index) => source && origins[index] === undefined);
  const resync = config.mode === 'sync' && (sourcesEdited || hasNewSource);

  const positions = config.sources.map((source, index): Position | null => {
    if (!source) return null;
    const origin = origins[index];
    const kept = origin === undefined ? undefined : stored.positions[origin];
    if (origin === undefined || !kept) return { ...baselinePosition(app, config, index, source), left: undefined };
    const sameWatch = watchOf(stored, origin) === watchOf(edited, index);
    const hadAuto = stored.sources[origin]?.auto ?? kept.wasAuto;
    const isReplaced = !sameWatch && kept.fingerprint !== undefined;
    const watched = isReplaced ? { paths: stored.sources[origin]?.paths ?? [], ignore: stored.ignore } : kept.watched;
    // Like auto-sync, an edit syncs the head: it may name a file that the older commit lacks.
    return {
      ...kept,
      ...(!sameWatch && { fingerprint: undefined, earlier: undefined, fallback: undefined, reads: undefined }),
      watched: sourcesEdited || (hadAuto && !source.auto) ? undefined : watched,
      wasAuto: source.auto || sourcesEdited ? undefined : hadAuto,
      ...(resync && { takeHead: true }),
    };
  });

  const moved = origins.flatMap((origin, index) =>
    origin !== undefined && stored.target.moved.includes(origin) ? [index] : [],
  );
  const handedOver = positions.some((at) => at?.wasAuto) && { recipe: stored.recipe, plugins: stored.plugins };
  const record = { ...edited, ...handedOver, positions, target: { ...stored.target, moved } };
  const unpinned = config.mode === 'pin' && hasUnpinnedSource(config);
  const cause = causeAfterEdit(config.mode, { sourcesEdited, hasNewSource, unpinned, stored, positions });
  if (!cause) return record;
  const event: StagingEvent = sourcesEdited || hasNewSource ? editOf(stored, app) : { kind: 'edited', arrived: false };
  const next = newTarget(stored.uid, stored.target.number + 1, cause, now);
  const target = replaceTarget(withUnstoredPin(record, app), next, event);
  return { ...record, target, pinned: hasNewSource ? undefined : stored.pinned };
}

/** After a crash only the annotation says that a target has written its pin, and it does not name the successor. */
function withUnstoredPin(record: AppRecord, app: Application): AppRecord {
  const { id, progress } = record.target;
  if (progress.pinWritten || !wasPinnedBy(app, id)) return record;
  // Nobody saw whether the pin's hard refresh was erased. A carried pin has none.
  return withProgress(record, { progress: { pinWritten: true, mayBeStale: !progress.carried } });
}

/** All that a source's fingerprint depends on, beside the commit. */
function watchOf({ sources, ignore, recipe, plugins }: AppRecord, index: number): string {
  return JSON.stringify([sources[index]?.paths, ignore, sources[index]?.auto && [recipe, plugins, index]]);
}

/** A crash can keep a write off the record, so the Application is asked as well. */
function editOf({ target, positions }: AppRecord, app: Application): StagingEvent {
  const pins = sourcesOf(app).map(({ targetRevision }) => targetRevision);
  const syncs = [app.operation?.sync, app.status?.operationState?.syncResult, lastDeployment(app)];
  const shown = [pins, ...syncs.map(revisionsIn)];
  const isShown = (index: number): boolean =>
    shown.some((revisions) => revisions[index] === positions[index]?.revision);
  return { kind: 'edited', arrived: target.end !== undefined || target.moved.every(isShown) };
}

interface Edit {
  sourcesEdited: boolean;
  hasNewSource: boolean;
  unpinned: boolean;
  stored: AppRecord;
  positions: (Position | null)[];
}

function causeAfterEdit(mode: Mode, edit: Edit): Target['cause'] | undefined {
  if (edit.hasNewSource && edit.unpinned) return 'enrolled';
  if (mode === 'refresh') return edit.positions.some((at) => at && !at.revision) ? 'enrolled' : undefined;
  // The edit may be the cure for a refusal, such as allowing an empty Application.
  const wasRefused = edit.stored.target.end?.outcome === 'refused';
  return edit.sourcesEdited || edit.hasNewSource || wasRefused ? 'edited' : undefined;
}

/** For each present source, the position that it had before the edit. Sources can be added, removed and reordered. */
function matchSources(before: (TrackedSource | null)[], after: (TrackedSource | null)[]): (number | undefined)[] {
  const free = new Set(before.keys());
  const claim = (source: TrackedSource | null, samePaths: boolean): number | undefined => {
    const found = [...free].find((index) => {
      const old = before[index];
      if (!source || old?.repo !== source.repo || old.ref !== source.ref) return false;
      return !samePaths || JSON.stringify(old.paths) === JSON.stringify(source.paths);
    });
    if (found !== undefined) free.delete(found);
    return found;
  };
  return after.map((source) => claim(source, true)).map((exact, index) => exact ?? claim(after[index] ?? null, false));
}

/** The record of an Application that is reported and not served. Gives back `stored` if it says the same. */
export function refuse(
  stored: AppRecord | undefined,
  { uid, app, mode, sources }: Pick<AppConfig, 'uid' | 'app' | 'mode' | 'sources'>,
  problem: Problem,
  now: number,
): AppRecord {
  const refusal = { ...problem, message: clipped(problem.message) };
  if (stored?.refusal?.code === refusal.code && stored.refusal.message === refusal.message) return stored;
  const staging = transition(stored?.target.staging, { kind: 'refused', cause: refusal.message });
  const end = { outcome: 'refused', at: now, message: refusal.message, fix: refusal.fix } as const;
  const left = stored?.target.staging;
  const awaited = left && !left.retired && !staging ? left.change : stored?.target.awaited;
  const target = { ...newTarget(uid, (stored?.target.number ?? 0) + 1, 'baseline', now), end, staging, awaited };
  const described = { key: '', specDigest: '', seenAt: now, mode, sources: withoutPins(sources), ignore: [] };
  return {
    v: 1,
    uid,
    app,
    ...described,
    refusal,
    rollouts: stored?.rollouts ?? [],
    hold: stored?.hold,
    syncStartedAfter: stored?.syncStartedAfter,
    positions: [],
    target,
  };
}
