import { troubleOf } from '../../core/application-set/record.js';
import type { Gap, Heartbeat } from '../../core/installation/state.js';
import type { Problem } from '../../core/problem.js';
import type { RolloutState } from '../../core/rollout/rollout.js';
import { addGauges, NO_APPLICATIONS } from '../../core/status/gauges.js';
import type { Served } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { type Stored, valuesOf } from '../store/collection.js';
import { cursorId, HEARTBEAT_ID, readPause, reposDownToReserve } from '../store/store.js';
import { GAPS_KEPT, type Leg } from './leg.js';
import type { SweptSets } from './sets.js';

// What only a whole sweep can tell.

/** Drops the cursors of refs that nobody follows any more. `others` are records that the sweep has not met. */
export async function pruneCursors(leg: Leg, others: Served[]): Promise<void> {
  const { context, tolerate } = leg.start;
  const { inferred, cursors } = context.store;
  const ofOthers = new Set(
    others.flatMap(({ sources }) => sources.flatMap((source) => (source ? cursorId(source) : []))),
  );
  const drop = async (id: string): Promise<void> => {
    // The cursor goes last, since it is how the next sweep finds the paths.
    if (await inferred.remove(await inferred.get(id))) await cursors.remove(await cursors.get(id));
  };
  for (const { id } of leg.cursors) if (!leg.follows(id) && !ofOthers.has(id)) await drop(id).catch(tolerate);
}

/** The namespaces count only if some other could be listed. Otherwise the sweep has failed. */
export function gapsOf({ bookmark, start }: Leg): { unlisted: Gap[]; all: Gap[] } {
  const unlisted = bookmark.unlisted.length < start.context.settings.namespaces.length ? bookmark.unlisted : [];
  return { unlisted, all: [...unlisted, ...bookmark.gaps].slice(0, GAPS_KEPT) };
}

export async function measure(
  leg: Leg,
  sets?: SweptSets,
  states?: Stored<RolloutState>[],
  unguarded?: Problem,
): Promise<void> {
  const { context, tolerate } = leg.start;
  const now = context.clock.now();
  const pause = await readPause(context.store).catch(tolerate);
  const isStopped = context.settings.dryRun || pause?.paused === true;
  const troubledSets = [
    ...(sets?.records ?? []).filter((record) => troubleOf(record, now, isStopped)),
    ...(sets?.gaps ?? []).filter(({ set }) => !set),
  ];
  const unwatched = (await reposDownToReserve(context.store, now).catch(tolerate)) ?? [];
  const progress = (await leg.pass.gate.opened().catch(() => undefined))?.controls.progress ?? [];
  const gauges = addGauges(
    { ...NO_APPLICATIONS, ...leg.bookmark.gauges },
    {
      // Nobody knows how many Applications a gap hides, but it must raise the alarm.
      ApplicationsUnserved: gapsOf(leg).unlisted.length + troubledSets.length + unwatched.length,
      ...(states && {
        RolloutsHalted: [...valuesOf(states), ...progress].filter(({ halted }) => halted !== undefined).length,
      }),
      GuardMissing: Number(unguarded !== undefined),
      ...(pause && { Paused: Number(pause.paused) }),
    },
  );
  await context.report({ event: 'sweep measured', gauges });
}

export async function beat(
  { store, settings, clock }: SweepContext,
  {
    gaps,
    sets,
    resting,
    ...ofGuard
  }: { gaps: Gap[]; sets?: SweptSets } & Pick<Heartbeat, 'resting' | 'guard' | 'unguarded'>,
): Promise<void> {
  const { dryRun, namespaces, argocdNamespace, selector, defaultMode, githubServerUrl } = settings;
  const { installation, defaultPaths, defaultOnDrift, ignore } = settings;
  const scope = {
    namespaces,
    argocdNamespace,
    selector,
    defaultMode,
    githubServerUrl,
    installation,
    defaultPaths,
    defaultOnDrift,
    ignore,
  };
  const ofSets = sets && { sets: { gaps: sets.gaps.slice(0, GAPS_KEPT) } };
  const at = clock.now();
  const heartbeat = {
    v: 1,
    at,
    dryRun,
    scope,
    gaps: ifAny(gaps),
    resting: ifAny(resting),
    ...ofGuard,
    ...ofSets,
  } as const;
  await store.heartbeat.update(HEARTBEAT_ID, (last) => ({ ...heartbeat, afterMs: last && at - last.at }));
}

function ifAny<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}
