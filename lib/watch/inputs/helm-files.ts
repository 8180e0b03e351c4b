import { memoize } from '../../common/collections.js';
import type { Spend } from './budget.js';
import type { FileTree } from './file-tree.js';
import { alternatives, exampleOf } from './globs.js';
import { mayMatch } from './gobwas.js';
import { type Chart, type ChartFile, isAlwaysRead, loadChart } from './helm-chart.js';
import { TEMPLATE, type Template, VALUES } from './helm-template.js';
import { Reader, type Step, type Use } from './reading.js';
import { isWithin, joinPath, nameOf } from './repo-path.js';
import { ANY_FILE, type FileUse } from './template-values.js';

// A chart's other files, such as its README, reach the output only through `.Files`. That can stand in a template,
// and by way of `tpl` in any value, and in any file that is reached so.

/** The `.Files` calls in value files of `holder`. They are read only if the chart may evaluate values. */
export async function usesInValueFiles(
  tree: FileTree,
  chart: Chart,
  holder: FileTree,
  paths: string[],
  use: Use = 'yaml',
): Promise<FileUse[]> {
  if (!(await surveyOf(tree, chart)).evaluates) return [];
  return use === 'yaml' ? (await holder.parsedAll(paths, VALUES)).flat() : usesInTexts(holder, paths);
}

async function usesInTexts(tree: FileTree, paths: string[]): Promise<FileUse[]> {
  return (await tree.parsedAll(paths, TEMPLATE)).flatMap(({ uses }) => uses);
}

/** A chart with its dependencies. */
interface Survey {
  files: ChartFile[];
  templates: (ChartFile & Template)[];
  /** The files that count only if `.Files` reaches them. */
  others: ChartFile[];
  /** It may run a value or a file as a template. */
  evaluates: boolean;
  /** It includes a template that only a packaged or remote dependency can define. */
  callsUnseen: boolean;
}

function surveyOf(shared: FileTree, chart: Chart): Promise<Survey> {
  return shared.once(JSON.stringify(chart), async (tree) => {
    const { files, hasUnseen } = await withDependencies(tree, chart);
    const others = files.filter(({ name }) => !isAlwaysRead(name) && !name.startsWith('templates/'));
    // `auto` reads the chart again when a file is added, so it skips the templates while there is no file to reach.
    const matters = tree.purpose === 'advice' || others.length > 0;
    const opened = files.filter(({ name }) => matters && name.startsWith('templates/'));
    const scanned = await tree.parsedAll(pathsOf(opened), TEMPLATE);
    const templates = opened.flatMap((file, at) => (scanned[at] ? { ...file, ...scanned[at] } : []));
    const defined = new Set(templates.flatMap(({ defines }) => defines));
    return {
      files,
      templates,
      others,
      evaluates: matters && (hasUnseen || templates.some(({ callsTpl }) => callsTpl)),
      callsUnseen: hasUnseen && templates.some(({ includes }) => includes.some((name) => !defined.has(name))),
    };
  });
}

/** `given` are the uses in the values that the chart gets from outside. */
export function chartFilesStep(chart: Chart, given: FileUse[]): Step {
  return {
    key: JSON.stringify(['chart files', chart, given]),
    subject: chart.dir,
    read: (reader) => readChartFiles(reader, chart, given),
  };
}

/** Charts pass each other their contexts, so a use in a named template or a value counts for the files of all. */
async function readChartFiles(reader: Reader, chart: Chart, given: FileUse[]): Promise<void> {
  const [{ tree }, { dir }] = [reader, chart];
  const { files, templates, others, evaluates, callsUnseen } = await surveyOf(tree, chart);
  reader.namedIn = joinPath(dir, 'Chart.yaml');

  // By the chart to whose files they are confined. The root's is ''.
  let uses = new Map<string, FileUse[]>([['', callsUnseen ? [ANY_FILE] : []]]);
  const take = async (home: string, found: FileUse[], within = ''): Promise<void> => {
    for (const use of found) memoize(uses, within, () => []).push(use);
    await awaitFiles(reader, home, found);
  };
  const includesByPath = templates.some(({ includes }) => includes.some((name) => name.includes('/templates/')));
  for (const { name, path, home, defines, uses: own } of templates) {
    // Argo CD drops the notes, but not the templates that they define.
    if (defines.length > 0) reader.input(path);
    const isPartial = nameOf(name).startsWith('_');
    const isConfined = home !== dir && !isPartial && defines.length === 0 && !includesByPath;
    await take(isPartial ? dir : home, own, isConfined ? home : '');
  }
  const defaults = pathsOf(files.filter(({ name }) => name === 'values.yaml'));
  if (evaluates) await take(dir, [...given, ...(await tree.parsedAll(defaults, VALUES)).flat()]);

  const left = new Set(others);
  const tried: [within: string, uses: FileUse[]][] = [];
  for (const certainty of ['read', 'possible'] as const) {
    // Each round tries the uses that the files of the last round brought.
    for (let fresh = [...tried, ...uses]; fresh.length > 0; fresh = [...uses]) {
      tried.push(...uses);
      uses = new Map();
      const reached = fresh.flatMap(([within, all]) => {
        const isUsed = matcherOf(
          all.filter(([how]) => certainty === 'possible' || how !== 'computed'),
          tree.budget.spend,
        );
        return pathsOf(
          [...left].filter((file) => isUsed(file.name) && isWithin(within, file.home) && left.delete(file)),
        );
      });
      for (const path of reached) reader.input(path, certainty);
      // Where every file may be read, none needs to be opened.
      if (evaluates && (certainty === 'read' || left.size > 0)) await take(dir, await usesInTexts(tree, reached));
    }
  }
}

/** `hasUnseen` is set if a dependency is packaged, or comes from a registry. */
async function withDependencies(tree: FileTree, root: Chart): Promise<{ files: ChartFile[]; hasUnseen: boolean }> {
  // A throwaway reader, since each chart's own step notes these inputs and gaps.
  const reader = new Reader(tree);
  const charts = [await loadChart(reader, root)];
  for (const dependency of charts[0]?.dependencies ?? []) charts.push(await loadChart(reader, dependency));
  return { files: charts.flatMap(({ files }) => files), hasUnseen: charts.some(({ hasUnseen }) => hasUnseen) };
}

/** `.Files` gives nothing for a missing file, and its content once it is there. */
async function awaitFiles(reader: Reader, chart: string, uses: FileUse[]): Promise<void> {
  // `auto` needs no example of what a glob would match.
  const { purpose, budget } = reader.tree;
  for (const [how, pattern] of uses.filter(([how]) => how === 'name' || (how === 'glob' && purpose === 'advice'))) {
    for (const name of how === 'name' ? [pattern] : alternatives(pattern, budget.spend).map(exampleOf)) {
      const { kind, path } = await reader.tree.resolve(joinPath(chart, name));
      if (kind !== 'missing' || name.split('/').includes('..')) continue;
      if (how === 'name') reader.input(path, 'future');
      else await reader.anyNewFile(path);
    }
  }
}

function matcherOf(uses: FileUse[], spend: Spend): (name: string) => boolean {
  const names = new Set(uses.flatMap(([how, name]) => (how === 'name' ? name : [])));
  const patterns = new Map(uses.filter(([how]) => how !== 'name').map((use) => [use.join(), use]));
  // Helm gives all files for a glob that it cannot compile.
  const matchers = [...patterns.values()].map(([how, pattern]) => mayMatch(pattern, how === 'glob', spend));
  return (name) => {
    spend(1);
    return names.has(name) || matchers.some((matches) => matches?.(name) ?? true);
  };
}

function pathsOf(files: ChartFile[]): string[] {
  return files.map(({ path }) => path);
}
