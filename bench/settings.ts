import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { ROOT } from '../test/rig/lambda-template.js';
import { LARGE_FLEET } from './parts/lambda.js';
import { CASES, type CaseName } from './parts/neighbours/cases.js';

export const PARTS = [
  'idle-sweep',
  'neighbours',
  'wide-push',
  'large-fleet',
  'guard',
  'latency',
  'shared',
  'counts',
  'deployment',
] as const;
export type Part = (typeof PARTS)[number];

export interface Settings {
  only: Part[];
  /** Ascending. */
  sizes: number[];
  cases: CaseName[];
  largeFleet: number;
  samples: number;
  results: string;
  report?: boolean;
  /** The folder that has the pages for the report, laid out as the project is. */
  into: string;
}

export function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number above 0, in digits only.');
}

const sizes = (text: string): number[] => [...new Set(text.split(',').map(count))].sort((a, b) => a - b);

const namesAmong =
  <Name extends string>(what: string, known: readonly Name[]) =>
  (text: string): Name[] => {
    const names = text.split(',') as Name[];
    if (names.every((name) => known.includes(name))) return names;
    throw new InvalidArgumentError(`The ${what} are ${known.join(', ')}.`);
  };
const CASE_NAMES = Object.keys(CASES) as CaseName[];
const parts = namesAmong('parts', PARTS);
const cases = namesAmong('cases', CASE_NAMES);

export function readSettings(): Settings {
  return new Command('npm run bench --')
    .description("Measure pathgate beside Argo CD's own webhook. docs/performance.md has the method.")
    .option('--only <parts>', 'the parts to run, with commas', parts, [...PARTS])
    .option('--sizes <numbers>', 'how many Applications, with commas', sizes, [100, 1000, 10_000])
    .option('--cases <names>', 'the cases of neighbours, with commas', cases, CASE_NAMES)
    .option(
      '--large-fleet <n>',
      'how many Applications large-fleet has, and the guard its settings for',
      count,
      LARGE_FLEET,
    )
    .option('--samples <n>', 'the most samples for one figure', count, 30)
    .option('--results <file>', 'where results are merged', join(ROOT, 'bench/results.json'))
    .option('--report', 'measure nothing; write the results into the pages')
    .option('--into <dir>', 'where --report finds README.md and docs/performance.md', ROOT)
    .parse()
    .opts<Settings>();
}
