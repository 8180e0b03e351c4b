import { pathMatches } from '../paths.js';
import { firstMapParser, TEXT } from './file-tree.js';
import { listOf, struct, text } from './go-struct.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath, nameOf, parentOf, withoutCredentials } from './repo-path.js';

export interface ChartFile {
  /** As the chart, or the subchart that holds it, names it. */
  name: string;
  /** The directory of that chart. */
  home: string;
  /** With symlinks followed. */
  path: string;
}

interface LoadedChart {
  files: ChartFile[];
  /** The directories of the charts that `helm dependency build` would copy in. */
  dependencies: string[];
  /** A dependency is packaged, or comes from a registry. */
  hasUnseen: boolean;
}

const DEFINITION = /^(Chart|requirements)\.yaml$/;
const ALWAYS_READ =
  /^((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json)|\.helmignore|(templates|crds|charts)\/.*)$/s;
const NOTES = 'templates/NOTES.txt';
const LOCAL = 'file://';

const repository = (url: unknown): string => withoutCredentials(text(url) ?? '');
const definitionOf = struct({ name: text, dependencies: listOf(struct({ name: text, repository })) });
const DEPENDENCIES = firstMapParser('chart/1', definitionOf);
/** `.Files` holds neither of these. */
const ONLY_PARSED = ['Chart.yaml', 'values.yaml'];

export function isAlwaysRead(name: string): boolean {
  return ALWAYS_READ.test(name) && name !== NOTES;
}

/** What a chart reads whatever its templates say. `chartFilesStep` finds the rest. */
export function chartStep(dir: string): Step {
  return { key: `chart\0${dir}`, subject: dir, read: (reader) => readChart(reader, dir) };
}

async function readChart(reader: Reader, dir: string): Promise<void> {
  reader.namedIn = childOf(dir, 'Chart.yaml');
  if (!(await reader.file({ dir, name: 'Chart.yaml', by: { kind: 'chart', path: dir }, use: 'yaml' }))) return;
  const { files, dependencies } = await loadChart(reader, dir);
  // The notes can fail the render, and the commit that mends them must then count.
  const countsNotes = reader.tree.purpose === 'gate';
  for (const { name, path } of files) {
    if (isAlwaysRead(name) || (countsNotes && name === NOTES))
      reader.input(path, 'read', ONLY_PARSED.includes(name) ? 'yaml' : 'text');
  }
  for (const dependency of dependencies) reader.follow(chartStep(dependency));
  reader.watch(dir);
  for (const name of ['templates/new.yaml', 'crds/new.yaml']) await reader.anyNewFile(childOf(dir, name));
  for (const path of ['values.yaml', '.helmignore'].map((name) => childOf(dir, name))) {
    if (!(await reader.tree.kindOf(path))) reader.input(path, 'future');
  }
}

export async function loadChart(reader: Reader, dir: string): Promise<LoadedChart> {
  const files = await chartFiles(reader, dir);
  const definitions = await Promise.all(
    files
      .filter(({ name }) => DEFINITION.test(name))
      .map(async (file) => ({ file, ...(await reader.parsed(file.path, DEPENDENCIES)) })),
  );
  const archives = files.filter(({ name }) => /^charts\/[^/]+\.tgz$/.test(name));
  const chart: LoadedChart = { files, dependencies: [], hasUnseen: archives.length > 0 };

  for (const { file, dependencies = [] } of definitions) {
    const isVendored = ({ name }: { name?: string }): boolean =>
      definitions.some((other) => other.name === name && parentOf(other.file.home) === childOf(file.home, 'charts')) ||
      archives.some((other) => other.home === file.home && other.name.replace(/-v?\d+\.\d.*/, '') === `charts/${name}`);
    // Argo CD builds the dependencies only if Helm misses one.
    if (dependencies.every(isVendored)) continue;
    for (const { repository = '' } of dependencies) {
      chart.hasUnseen ||= repository !== '' && !repository.startsWith(LOCAL);
      if (!repository.startsWith(LOCAL)) continue;
      const [home, name] = [(await reader.tree.resolve(file.home)).path, repository.slice(LOCAL.length)];
      const found = await reader.directory({ dir: home, name, by: { kind: 'path', path: file.path } });
      if (found !== undefined) chart.dependencies.push(found);
    }
  }
  return chart;
}

/** What Helm loads: it follows symlinks, and leaves out what `.helmignore` names. */
async function chartFiles(reader: Reader, chart: string): Promise<ChartFile[]> {
  const rules = await reader.tree.resolve(childOf(chart, '.helmignore'));
  const isIgnored = helmIgnore(rules.kind === 'file' ? await reader.tree.parsed(rules.path, TEXT) : '');
  const files: ChartFile[] = rules.kind === 'file' ? [{ name: '.helmignore', home: chart, path: rules.path }] : [];
  const walked = new Set<string>();

  const walk = async (trail: string[], dir: string, below: string): Promise<void> => {
    if (trail.includes(dir)) {
      reader.gap({ kind: 'chart-loop', link: childOf(chart, below), dir });
      return;
    }
    // Symlinks can lead to one directory in exponentially many ways.
    if (walked.size === walked.add(`${dir}\0${below.split('/', 1)[0]}`).size) return;
    for (const entry of await reader.tree.namesIn(dir)) {
      const name = childOf(below, entry);
      const { kind, links } = await reader.tree.resolve(childOf(dir, entry));
      const isLeftOut = isIgnored(name, kind === 'directory');
      // Helm follows a symlink before it asks whether to leave it out, and fails if it leads nowhere.
      if (isLeftOut && links.length === 0) continue;
      const found = await reader.locate({ dir, name: entry, by: { kind: 'chart', path: chart } });
      if (isLeftOut) continue;
      const subchart = /^(charts\/[^/]+\/)*/.exec(name)?.[0] ?? '';
      if (found?.kind === 'file') {
        files.push({ name: name.slice(subchart.length), home: joinPath(chart, subchart), path: found.path });
      }
      if (found?.kind !== 'directory') continue;
      if (found.links.length > 0 && !trail.includes(found.path)) reader.watch(found.path);
      await walk([...trail, dir], found.path, name);
    }
  };
  await walk([], chart, '');
  return files;
}

/** Not gitignore: there is no `**`, and `!pattern` leaves out everything that does not match. */
function helmIgnore(text: string): (name: string, isDirectory: boolean) => boolean {
  const lines = text.split('\n').map((line) => line.trim());
  const rules = [...lines, 'templates/.?*'].filter((line) => line !== '' && !line.startsWith('#'));
  return (name, isDirectory) =>
    rules.some((rule) => {
      const pattern = rule.replace(/^!|\/$/g, '');
      const subject = pattern.includes('/') ? name : nameOf(name);
      const matches = (isDirectory || !rule.endsWith('/')) && pathMatches(pattern.replace(/^\//, ''), subject);
      return matches !== rule.startsWith('!');
    });
}
