// The targets for speed and size, each with the figure that decides it.
import { FACTOR } from '../parts/growth/measure.js';
import { DELETED } from '../parts/idle-sweep.js';
import { LARGE_FLEET, type LargeFleet } from '../parts/large-fleet.js';
import { TREES } from '../parts/round-trips.js';
import { type Results, resultAt } from '../results.js';
import { filesIn, SHARERS } from '../scene/layout.js';
import { BRANCHES } from '../scene/stand-in/previews.js';
import { percent, ratio, table, verdictWord, whole } from './format.js';
import { GROWTH_EVENTS, KIND_LABELS, NEIGHBOUR_LABELS } from './labels.js';
import { REASONS } from './reasons.js';

export interface Target {
  id: string;
  measure: string;
  target: string;
  /** Absent until it has been measured. */
  outcome?: { figure: string; isMet: boolean };
}

const LATENCY_RATIOS = [
  [100, 1],
  [1000, 0.6],
  [10_000, 0.15],
] as const;
const TRIPS = 2;
const SHARED_SIZE = 1000;
const SHARED_RATIO = 1.15;
const NEIGHBOUR_RATIO = 2;
const IDLE_CALLS = 10;
const MEGABYTES = 1024;
const GROWTH_RATIO = 12;
const PROCESSES = ['warm', 'cold'] as const;

const atMost = (most: number, value: number, figure = ratio(value)): Target['outcome'] => ({
  figure,
  isMet: value <= most,
});

function latency(results: Results): Target[] {
  return LATENCY_RATIOS.map(([size, most]) => {
    const times = resultAt(results, 'latency', size);
    return {
      id: `latency ${size}`,
      measure: `One change among ${whole(size)}, as a ratio to Argo CD`,
      target: `at most ${most}`,
      outcome: times && atMost(most, times.pathgate.median / times.argo.median),
    };
  });
}

function roundTrips(results: Results): Target[] {
  return TREES.flatMap((directories) =>
    PROCESSES.map((process) => {
      const tree = resultAt(results, 'round-trips', directories);
      const { waited = 0, calls = 0 } = tree?.[process] ?? {};
      const most = TRIPS + (tree?.isCut ? tree.levels : 0);
      const ifCut = tree?.isCut ? `: GitHub cuts the tree, and ${tree.levels} levels change` : '';
      return {
        id: `round-trips ${directories} ${process}`,
        measure: `GitHub round trips that a push waits for: ${whole(filesIn(directories))} files, a ${process} process`,
        target: tree ? `at most ${most}${ifCut}` : `at most ${TRIPS}; in a cut tree, one more for each level changed`,
        outcome: tree && atMost(most, waited, `${waited}, of ${calls} calls`),
      };
    }),
  );
}

function shared(results: Results): Target {
  const times = resultAt(results, 'shared', SHARED_SIZE);
  return {
    id: 'shared',
    measure: `${SHARERS} changed among ${whole(SHARED_SIZE)}, as a ratio to the patches alone`,
    target: `at most ${SHARED_RATIO}`,
    outcome: times && atMost(SHARED_RATIO, times.pathgate.median / times.bare.median),
  };
}

function neighbours(results: Results): Target[] {
  return Object.entries(NEIGHBOUR_LABELS).map(([name, label]) => {
    const times = resultAt(results, 'neighbours', name);
    return {
      id: `neighbours ${name}`,
      measure: `A push beside ${label}, as a ratio to one alone`,
      target: `at most ${NEIGHBOUR_RATIO}`,
      outcome: times && atMost(NEIGHBOUR_RATIO, times.beside.median / times.alone.median),
    };
  });
}

function idleSweep(results: Results): Target[] {
  return PROCESSES.map((process) => {
    const sweep = resultAt(results, 'idle-sweep')?.[process];
    const state = process === 'cold' ? 'a cold process with no ETags' : 'a warm process';
    return {
      id: `idle-sweep ${process}`,
      measure: `GitHub calls of an idle sweep: ${BRANCHES} branches, ${DELETED} of them deleted, ${state}`,
      target: `at most ${IDLE_CALLS}`,
      outcome:
        sweep && atMost(IDLE_CALLS, sweep.calls, `${sweep.calls}, of which ${sweep.charged} spend the allowance`),
    };
  });
}

function servedIn({ served, events, peakMegabytes, functions }: LargeFleet): Target['outcome'] {
  const limits = Object.entries(functions);
  const memory = Math.max(
    ...limits.map(([name, { megabytes }]) => (peakMegabytes[name] ?? 0) / Math.min(megabytes, MEGABYTES)),
  );
  const time = Math.max(
    ...limits.flatMap(([name, { timeoutSeconds }]) =>
      Object.values(events).map(({ usage }) => (usage.functions[name]?.longestSeconds ?? 0) / timeoutSeconds),
    ),
  );
  return {
    figure: `${whole(served)}, with at most ${percent(memory)} of a function's memory and ${percent(time)} of its time`,
    isMet: served >= LARGE_FLEET && memory < 1 && time < 1,
  };
}

function largeFleet(results: Results): Target {
  const fleet = resultAt(results, 'large-fleet', LARGE_FLEET);
  return {
    id: 'large-fleet',
    measure: 'Applications served in refresh',
    target: `${whole(LARGE_FLEET)}, each function under 1 GB and inside its time-out`,
    outcome: fleet && servedIn(fleet),
  };
}

function growth(results: Results): Target[] {
  return Object.entries(KIND_LABELS).map(([name, label]) => {
    const times = resultAt(results, 'growth', name);
    const ratios = times && GROWTH_EVENTS.map(([event]) => times.large[event] / times.small[event]);
    return {
      id: `growth ${name}`,
      measure: `${FACTOR} times the Applications, with ${label}: the ratios for the first plan, a push and an idle sweep`,
      target: `at most ${GROWTH_RATIO} each`,
      outcome: ratios && atMost(GROWTH_RATIO, Math.max(...ratios), ratios.map(ratio).join(', ')),
    };
  });
}

export function targetsOf(results: Results): Target[] {
  return [latency, roundTrips, shared, neighbours, idleSweep, largeFleet, growth].flatMap((of) => of(results));
}

export function targetsTable(results: Results, reasons = REASONS): string {
  const rows = targetsOf(results).map(({ id, measure, target, outcome }) => {
    const why = outcome?.isMet === false ? `. ${reasons[id] ?? 'No reason is given yet.'}` : '';
    return [measure, target, outcome?.figure ?? '', verdictWord(outcome?.isMet) + why];
  });
  return table(['measure', 'target', 'figure', 'result'], rows);
}

/** The ids of the missed targets that have no reason. */
export function unexplained(results: Results): string[] {
  return targetsOf(results).flatMap(({ id, outcome }) => (outcome?.isMet === false && !REASONS[id] ? id : []));
}
