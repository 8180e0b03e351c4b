import { bySize, type Figures, type Results } from '../results.js';
import type { Part } from '../settings.js';
import { table, verdictWord } from './format.js';

/** Undefined if the figures that decide it have not been measured. */
type Verdict = boolean | undefined;

const every = <T>(items: T[], test: (item: T, first: T) => boolean, fewest = 1): Verdict =>
  items.length < fewest ? undefined : items.every((item) => test(item, items[0] as T));

function verdicts(results: Results): [string, Verdict][] {
  const all = <P extends Part>(part: P): Figures[P][] => bySize(results, part).map(([, figures]) => figures);
  const at = <P extends Part>(part: P, size: number): Figures[P][] =>
    bySize(results, part).flatMap(([measured, figures]) => (measured === size ? [figures] : []));
  const counts = all('counts');
  const [cut, uncut] = [counts.filter(({ treeIsCut }) => treeIsCut), counts.filter(({ treeIsCut }) => !treeIsCut)];
  const commands = [...at('commands', 1000), ...at('commands', 10_000)];
  // The ref, and for each of two commits the root and `docs`, each listed at most twice.
  const mostCallsWhereCut = 1 + 2 * 2 * 2;

  return [
    ['An unrelated push: no Kubernetes call', every(counts, ({ unrelated }) => unrelated.kubernetes === 0)],
    ['An unrelated push: at most 3 GitHub calls', every(uncut, ({ unrelated }) => unrelated.github <= 3)],
    [
      'The same where GitHub cuts the tree: calls only for the directories changed',
      every(cut, ({ unrelated }) => unrelated.github <= mostCallsWhereCut),
    ],
    [
      'A relevant push: Kubernetes calls do not grow with the fleet',
      every(counts, ({ relevant }, first) => relevant.kubernetes <= first.relevant.kubernetes, 2),
    ],
    [
      'A quiet sweep: no Kubernetes write, only 304s, and table writes that do not grow',
      every(
        counts,
        ({ sweep }, first) =>
          sweep.kubernetesWrites + sweep.githubCharged === 0 &&
          sweep.usage.tableWrites <= first.sweep.usage.tableWrites,
        2,
      ),
    ],
    [
      'Sweep and plan among 10,000: under 512 MB each',
      every(at('counts', 10_000), ({ peakMegabytes: { sweep = 0, plan = 0 } }) => Math.max(sweep, plan) < 512),
    ],
    [
      'A burst of 1,000: all accepted, p99 under 100 ms, none lost, at most one read of the ref for ten hints',
      every(
        all('burst').filter(({ deliveries }) => deliveries >= 1000),
        ({ deliveries, accepted, p99, lost, refReads }) =>
          accepted === deliveries && p99 < 100 && lost === 0 && refReads <= deliveries / 10,
      ),
    ],
    [
      'Cold import of receive: under 150 ms more than an empty script',
      every(all('cold-import'), ({ receive, empty }) => receive - empty < 150),
    ],
    ['`affected` with 10,000: under 5 s', every(at('commands', 10_000), ({ affected }) => affected < 5000)],
    ['`doctor` with 10,000: under 15 s', every(at('commands', 10_000), ({ doctor }) => doctor < 15_000)],
    [
      'Both: ten times the input takes at most twelve times as long',
      every(
        commands,
        ({ affected, doctor }, first) => affected <= 12 * first.affected && doctor <= 12 * first.doctor,
        2,
      ),
    ],
  ];
}

export function otherTargetsTable(results: Results): string {
  return table(
    ['target', 'result'],
    verdicts(results).map(([target, verdict]) => [target, verdictWord(verdict)]),
  );
}
