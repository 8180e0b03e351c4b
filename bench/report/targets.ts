// The targets for speed and size, each with the figure that decides it.
import { DELETED } from '../parts/idle-sweep.js';
import { LARGE_FLEET, type LargeFleet } from '../parts/lambda.js';
import { WIDE_PUSH, type WidePush } from '../parts/wide-push.js';
import { type Results, resultAt } from '../results.js';
import { BRANCHES } from '../scene/stand-in/previews.js';
import { type Comparison, comparisonsOf } from './comparisons.js';
import { duration, percent, ratio, table, whole } from './format.js';
import { REASONS } from './reasons.js';

export interface Target {
  id: string;
  measure: string;
  target: string;
  /** Absent until it has been measured. */
  outcome?: { figure: string; isMet: boolean };
}

const GUARD_SHARE = 0.05;
const IDLE_CALLS = 10;
const WIDE_PUSH_CALLS = 50;
const MEGABYTES = 1024;

function ofComparison({ id, subject, baseline, most, times }: Comparison): Target {
  const value = times && times[0].median / times[1].median;
  return {
    id,
    measure: `${subject}, as a ratio to ${baseline}`,
    target: `at most ${most}`,
    outcome: value === undefined ? undefined : { figure: ratio(value), isMet: value <= most },
  };
}

function idleSweep(results: Results): Target {
  const sweep = resultAt(results, 'idle-sweep');
  return {
    id: 'idle-sweep',
    measure: `GitHub calls of an idle sweep over ${BRANCHES} branches, ${DELETED} of them deleted`,
    target: `at most ${IDLE_CALLS}`,
    outcome: sweep && {
      figure: `${sweep.warm} warm, ${sweep.cold} cold; every 15 minutes the proofs of the links add ${sweep.proofs}`,
      isMet: Math.max(sweep.warm, sweep.cold) <= IDLE_CALLS,
    },
  };
}

function costOf({ lambda, serve }: WidePush): Target['outcome'] {
  const [cold, warm] = [Object.values(lambda), Object.values(serve)];
  const most = <T>(costs: T[], figure: (cost: T) => number): number => Math.max(...costs.map(figure));
  const summary = (costs: typeof cold): string =>
    `${most(costs, ({ calls }) => calls)} calls in ${duration(most(costs, ({ seconds }) => seconds * 1000))}`;
  const limited = most([...cold, ...warm], (cost) => cost.limited);
  return {
    figure: `${summary(cold)} on Lambda, ${summary(warm)} in \`serve\`, and ${limited} refused`,
    isMet: most([...cold, ...warm], ({ calls }) => calls) <= WIDE_PUSH_CALLS && limited === 0,
  };
}

function widePush(results: Results): Target {
  const push = resultAt(results, 'wide-push', WIDE_PUSH);
  return {
    id: 'wide-push',
    measure: `GitHub calls of one push that edits a manifest, or the kustomization, in each of ${whole(WIDE_PUSH)} Applications`,
    target: `at most ${WIDE_PUSH_CALLS}, and no limit hit`,
    outcome: push && costOf(push),
  };
}

function guard(results: Results): Target {
  const overhead = resultAt(results, 'guard', LARGE_FLEET);
  const share = (value: number): string => `${(100 * value).toFixed(1)}%`;
  return {
    id: 'guard',
    measure: `What the guard adds to a write of an Application's status, with settings for ${whole(LARGE_FLEET)}`,
    target: `under ${percent(GUARD_SHARE)}`,
    outcome: overhead && {
      figure: `${share(overhead.added)} (${overhead.interval.map(share).join(' to ')}), of ${duration(overhead.unguarded.median)}`,
      isMet: overhead.interval[1] < GUARD_SHARE,
    },
  };
}

function servedIn({ served, events, peakMegabytes, stack }: LargeFleet): Target['outcome'] {
  const limits = Object.entries(stack.functions);
  const memory = Math.max(
    ...limits.map(([name, { megabytes }]) => (peakMegabytes[name] ?? 0) / Math.min(megabytes, MEGABYTES)),
  );
  const time = Math.max(
    ...limits.flatMap(([name, { timeoutSeconds }]) =>
      Object.values(events).map(({ usage }) => Math.max(0, ...(usage.seconds[name] ?? [])) / timeoutSeconds),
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
    measure: 'Applications served on Lambda',
    target: `${whole(LARGE_FLEET)}, each function under 1 GB and inside its time-out`,
    outcome: fleet && servedIn(fleet),
  };
}

export function targetsOf(results: Results): Target[] {
  return [
    ...comparisonsOf(results).map(ofComparison),
    widePush(results),
    guard(results),
    largeFleet(results),
    idleSweep(results),
  ];
}

export function targetsTable(results: Results, reasons = REASONS): string {
  const rows = targetsOf(results).map(({ id, measure, target, outcome }) => {
    if (!outcome) return [measure, target, '', 'not measured'];
    return [measure, target, outcome.figure, outcome.isMet ? 'met' : `**missed**. ${reasons[id] ?? ''}`];
  });
  return table(['measure', 'target', 'figure', 'result'], rows);
}

/** The ids of the missed targets that have no reason. */
export function unexplained(results: Results, reasons = REASONS): string[] {
  return targetsOf(results).flatMap(({ id, outcome }) => (outcome?.isMet === false && !reasons[id] ? id : []));
}
