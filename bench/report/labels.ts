import type { KindName } from '../parts/growth/kinds.js';
import type { Times } from '../parts/growth/measure.js';
import { type CaseName, FAILING, FOLDERS_GONE } from '../parts/neighbours/cases.js';
import { BRANCHES } from '../scene/stand-in/previews.js';

export const NEIGHBOUR_LABELS: Record<CaseName, string> = {
  sweep: `a sweep of ${BRANCHES} branches`,
  'hanging-tags': 'a listing of tags that hangs',
  'hanging-patches': `${FAILING} patches that hang`,
  'retried-patches': `the retries of ${FAILING} patches that hang and fail`,
  'folders-gone': `${FOLDERS_GONE} Applications whose folder is gone`,
  'over-limit': 'an Application that is over the size limit',
};

export const KIND_LABELS: Record<KindName, string> = { globs: 'globs', ranges: 'ranges', auto: '`auto`' };

export const GROWTH_EVENTS: [keyof Times, string][] = [
  ['firstPlan', 'the first plan'],
  ['push', 'a push'],
  ['sweep', 'an idle sweep'],
];
