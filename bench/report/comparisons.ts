// The targets that are a ratio of two times from one run.
import { CASES } from '../parts/neighbours/cases.js';
import { WIDE_PUSH } from '../parts/wide-push.js';
import { type Figures, type Key, type Results, resultAt } from '../results.js';
import { SHARERS } from '../scene/layout.js';
import type { Part } from '../settings.js';
import type { Timing } from '../support/statistics.js';
import { whole } from './format.js';

export interface Comparison {
  id: string;
  /** What is timed. */
  subject: string;
  /** What it is divided by. */
  baseline: string;
  /** The largest ratio of the medians that meets the target. */
  most: number;
  /** The README repeats it. */
  isHeadline?: boolean;
  /** Of the subject and of the baseline. Absent until they have been measured. */
  times?: [Timing, Timing];
}

export function comparisonsOf(results: Results): Comparison[] {
  function timesOf<P extends Part>(part: P, key: Key, pick: (figures: Figures[P]) => [Timing, Timing]) {
    const figures = resultAt(results, part, key);
    return figures && pick(figures);
  }
  const patch = (size: number, most: number): Comparison => ({
    id: `latency ${size}`,
    subject: `Delivery to patch, among ${whole(size)}`,
    baseline: 'Argo CD',
    most,
    isHeadline: true,
    times: timesOf('latency', size, ({ pathgate, argo }) => [pathgate, argo]),
  });
  const deployment = (size: number, most: number): Comparison => ({
    id: `deployment ${size}`,
    subject: `Delivery to the changed workload, among ${whole(size)}`,
    baseline: 'Argo CD',
    most,
    isHeadline: true,
    times: timesOf('deployment', size, ({ pathgate, argo }) => [pathgate, argo]),
  });
  const keptEdit = (size: number): Comparison => ({
    id: `kept ${size}`,
    subject: `The same with a hand edit that is kept, among ${whole(size)}`,
    baseline: 'one with none',
    most: 1.5,
    times: timesOf('deployment', size, ({ kept, pathgate }) => [kept, pathgate]),
  });
  return [
    patch(100, 1),
    patch(1000, 0.4),
    patch(10_000, 0.1),
    deployment(100, 1),
    deployment(1000, 0.8),
    keptEdit(100),
    keptEdit(1000),
    {
      id: 'shared',
      subject: `${SHARERS} changed among 1,000`,
      baseline: 'the patches alone',
      most: 1.15,
      times: timesOf('shared', 1000, ({ pathgate, bare }) => [pathgate, bare]),
    },
    ...Object.entries(CASES).map(([name, { label }]) => ({
      id: `neighbours ${name}`,
      subject: `A push beside ${label}`,
      baseline: 'one alone',
      most: 2,
      times: timesOf('neighbours', name, ({ beside, alone }) => [beside, alone]),
    })),
    {
      id: 'neighbours wide-push',
      subject: `A push beside one to ${whole(WIDE_PUSH)} Applications of another repository`,
      baseline: 'one alone',
      most: 2,
      times: timesOf('wide-push', WIDE_PUSH, ({ serve }) => [serve.manifest.other.beside, serve.manifest.other.alone]),
    },
  ];
}
