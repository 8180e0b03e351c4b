import type { FileTree } from './file-tree.js';
import { alternatives, exampleOf, globMatcher } from './globs.js';
import { type ChartFile, isAlwaysRead, loadChart } from './helm-chart.js';
import { ANY_FILE, type FileUse, TEMPLATE, type Template } from './helm-template.js';
import { Reader, type Step } from './reading.js';
import { joinPath, nameOf } from './repo-path.js';

// A chart's other files, such as its README, reach the output only through `.Files`. That can stand in a template,
// and by way of `tpl` in any value, and in any file that is reached so.

/** The `.Files` calls in value files of `holder`. They are read only if the chart in `dir` may evaluate values. */
export async function usesInValueFiles(
  tree: FileTree,
  dir: string,
  holder: FileTree,
  paths: string[],
): Promise<FileUse[]> {
  if (!(await surveyOf(tree, dir)).evaluates) return [];
  const kinds = await Promise.all(paths.map((path) => holder.files.kindOf(path)));
  return usesInFiles(
    holder,
    paths.filter((_, at) => kinds[at] === 'file'),
  );
}

async function usesInFiles(tree: FileTree, paths: string[]): Promise<FileUse[]> {
  return (await Promise.all(paths.map((path) => tree.parsed(path, TEMPLATE)))).flatMap(({ uses }) => uses);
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

function surveyOf(shared: FileTree, dir: string): Promise<Survey> {
  return shared.once(`chart\0${dir}`, async (tree) => {
    const { files, hasUnseen } = await withDependencies(tree, dir);
    const others = files.filter(({ name }) => !isAlwaysRead(name) && !name.startsWith('templates/'));
    // `auto` reads the chart again when a file is added, so it skips the templates while there is no file to reach.
    const matters = tree.purpose === 'advice' || others.length > 0;
    const opened = files.filter(({ name }) => matters && name.startsWith('templates/'));
    const templates = await Promise.all(
      opened.map(async (file) => ({ ...file, ...(await tree.parsed(file.path, TEMPLATE)) })),
    );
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
export function chartFilesStep(dir: string, given: FileUse[]): Step {
  return {
    key: JSON.stringify(['chart files', dir, given]),
    subject: dir,
    read: (reader) => readChartFiles(reader, dir, given),
  };
}

/** Charts pass each other their contexts, so a use in one counts for the files of all. */
async function readChartFiles(reader: Reader, dir: string, given: FileUse[]): Promise<void> {
  const { tree } = reader;
  const { files, templates, others, evaluates, callsUnseen } = await surveyOf(tree, dir);
  reader.namedIn = joinPath(dir, 'Chart.yaml');

  const uses: FileUse[] = callsUnseen ? [ANY_FILE] : [];
  const take = async (chart: string, found: FileUse[]): Promise<void> => {
    uses.push(...found);
    await awaitFiles(reader, chart, found);
  };
  for (const { name, path, home, defines, uses: own } of templates) {
    // Argo CD drops the notes, but not the templates that they define.
    if (defines.length > 0) reader.input(path);
    await take(nameOf(name).startsWith('_') ? dir : home, own);
  }
  const defaults = pathsOf(files.filter(({ name }) => name === 'values.yaml'));
  if (evaluates) await take(dir, [...given, ...(await usesInFiles(tree, defaults))]);

  const left = new Set(others);
  for (const certainty of ['read', 'possible'] as const) {
    // Each round tries the uses that the files of the last round brought.
    for (let tried = 0; tried < uses.length; ) {
      const isUsed = matcherOf(uses.slice(tried).filter(([how]) => certainty === 'possible' || how !== 'computed'));
      tried = uses.length;
      const reached = pathsOf([...left].filter((file) => isUsed(file.name) && left.delete(file)));
      for (const path of reached) reader.input(path, certainty);
      // Where every file may be read, none needs to be opened.
      if (evaluates && (certainty === 'read' || left.size > 0)) await take(dir, await usesInFiles(tree, reached));
    }
  }
}

/** `hasUnseen` is set if a dependency is packaged, or comes from a registry. */
async function withDependencies(tree: FileTree, root: string): Promise<{ files: ChartFile[]; hasUnseen: boolean }> {
  const files: ChartFile[] = [];
  let hasUnseen = false;
  const dirs = new Set([root]);
  for (const dir of dirs) {
    // A throwaway reader, since the chart's own step notes these inputs and gaps.
    const chart = await loadChart(new Reader(tree), dir);
    files.push(...chart.files);
    hasUnseen ||= chart.hasUnseen;
    for (const dependency of chart.dependencies) dirs.add(dependency);
  }
  return { files, hasUnseen };
}

/** `.Files` gives nothing for a missing file, and its content once it is there. */
async function awaitFiles(reader: Reader, chart: string, uses: FileUse[]): Promise<void> {
  for (const [how, pattern] of uses.filter(([how]) => how !== 'computed')) {
    for (const name of how === 'name' ? [pattern] : alternatives(pattern).map(exampleOf)) {
      const { kind, path } = await reader.tree.resolve(joinPath(chart, name));
      if (kind !== 'missing' || name.split('/').includes('..')) continue;
      if (how === 'name') reader.input(path, 'future');
      else await reader.anyNewFile(path);
    }
  }
}

function matcherOf(uses: FileUse[]): (name: string) => boolean {
  const matchers = [...new Map(uses.map((use) => [use.join(), use])).values()].map(([how, pattern]) =>
    how === 'name' ? (name: string) => name === pattern : globMatcher(pattern, how === 'glob' ? 'path' : 'flat'),
  );
  return (name) => matchers.some((matches) => matches(name));
}

function pathsOf(files: ChartFile[]): string[] {
  return files.map(({ path }) => path);
}
