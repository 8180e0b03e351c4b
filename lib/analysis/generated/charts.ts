import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fieldsOf } from '../../common/values.js';
import { pathInRepository } from '../../git/checkout/locate.js';
import { leavesRepository, shortSha } from '../../git/objects.js';
import { childOf, isWithin, joinPath } from '../../watch/inputs/repo-path.js';
import type { Commits, Range } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import type { Manifests } from '../files/manifests.js';
import { renderChart } from '../fleet/charts.js';
import type { Fleet } from '../fleet/fleet.js';
import { setInFile } from '../fleet/sets.js';
import { type Generation, type Side, setChange } from './set-change.js';
import type { SetVersions } from './versions.js';

/** A chart of Applications, and the ApplicationSets among what it renders. */
export interface ChartChange {
  generation: Generation;
  sets: SetVersions[];
}

type Rendered = Pick<Manifests, 'applications' | 'applicationSets'> | { failure: string };

/** Renders at both commits each chart whose files or values differ between them. */
export async function chartChanges(fleet: Fleet, commits: Commits, range: Range): Promise<ChartChange[]> {
  const { origin, charts = [], settings } = fleet;
  if (!('path' in origin) || !origin.helm) return [];
  const inRepository = (path: string): string | undefined =>
    origin.repo === undefined ? undefined : pathInRepository(origin.repo, path);
  const { files, symlinks } = await commits.changesIn(range);
  const [base, head] = [await commits.snapshotAt(range.base), await commits.snapshotAt(range.head)];
  const values = origin.helm.values.map((given) => {
    const path = inRepository(given);
    return { given, tracked: path !== undefined && (base.files.has(path) || head.files.has(path)) ? path : undefined };
  });
  const isInput = (dir: string, path: string): boolean =>
    isWithin(dir, path) || values.some(({ tracked }) => tracked === path);

  async function renderAt(commit: string, chart: string, dir: string): Promise<Rendered> {
    const snapshot = await commits.snapshotAt(commit);
    if (!snapshot.files.has(childOf(dir, 'Chart.yaml'))) return { applications: [], applicationSets: [] };
    const copy = await mkdtemp(join(tmpdir(), 'pathgate-chart-'));
    try {
      for (const [path, node] of [...snapshot.nodes].filter(([path]) => isInput(dir, path))) {
        if (snapshot.files.get(path) !== 'file' || leavesRepository(joinPath('', path))) {
          return { failure: `${path} is no plain file` };
        }
        await mkdir(dirname(join(copy, path)), { recursive: true });
        await writeFile(join(copy, path), await commits.git.blob(commits.repo, node.sha));
      }
      const copied = values.flatMap(({ given, tracked }) =>
        tracked === undefined ? given : snapshot.files.has(tracked) ? join(copy, tracked) : [],
      );
      return await renderChart(chart, { values: copied }, settings.argocdNamespace, join(copy, dir));
    } finally {
      await rm(copy, { recursive: true, force: true });
    }
  }

  const changes: ChartChange[] = [];
  for (const chart of charts) {
    const dir = inRepository(chart);
    if (dir === undefined) changes.push(renderedOnce(chart, 'it is not in the work tree of --repo'));
    if (dir === undefined || ![...files, ...symlinks].some((path) => isInput(dir, path))) continue;
    const [before, after] = [await renderAt(range.base, chart, dir), await renderAt(range.head, chart, dir)];
    if ('failure' in after) changes.push(renderedOnce(chart, `at ${shortSha(range.head)}, ${after.failure}`));
    else if ('failure' in before) changes.push(renderedOnce(chart, `at ${shortSha(range.base)}, ${before.failure}`));
    else changes.push(between(chart, before, after, fleet));
  }
  return changes;
}

type Objects = Exclude<Rendered, { failure: string }>;

function between(chart: string, base: Objects, head: Objects, { serves }: Fleet): ChartChange {
  const sideOf = ({ applications }: Objects): Side => ({
    applications: applications.map(({ object }) => fieldsOf(object)).filter(serves),
    notExpanded: [],
  });
  const sides = { maker: `the chart ${chart}`, base: sideOf(base), head: sideOf(head), changed: [], standIns: false };
  const setsOf = ({ applicationSets }: Objects): SetVersions['set'][] =>
    applicationSets.map(setInFile).filter(({ object }) => serves(object));
  const [before, after] = [setsOf(base), setsOf(head)];
  const sets = [...new Map([...before, ...after].map((set) => [set.name, set])).values()].map((set) => {
    const isIt = ({ name }: typeof set): boolean => name === set.name;
    return { set, base: before.find(isIt), head: after.find(isIt) };
  });
  return { generation: { chart, applications: setChange(sides).applications, broken: false, warnings: [] }, sets };
}

function renderedOnce(chart: string, why: string): ChartChange {
  const found = finding(
    'template-not-rendered',
    `This chart was not rendered at both commits, so Applications that it would create, delete or change are not listed: ${why.replace(/\.$/, '')}.`,
    'Compare what "helm template" prints at each.',
  );
  const file = join(chart, 'Chart.yaml');
  return { generation: { chart, applications: [], broken: false, warnings: [{ ...found, file, line: 1 }] }, sets: [] };
}
