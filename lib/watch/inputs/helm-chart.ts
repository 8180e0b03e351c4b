import { textsOf } from '../../common/values.js';
import { globMatches, parseGlob } from '../glob.js';
import { matchSteps, type Spend } from './budget.js';
import { firstMapParser, stepsOfPath, TEXT } from './file-tree.js';
import { listOf, struct, text } from './go-struct.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath, nameOf, parentOf, withoutCredentials } from './repo-path.js';

export interface Chart {
  dir: string;
  /** Argo CD builds the dependencies of the chart that it renders, and not those of its dependencies. */
  isDependency?: true;
  /** The names of the dependencies that the values switch off. */
  off?: string[];
}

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
  /** The charts that `helm dependency build` would copy in. */
  dependencies: Chart[];
  /** A dependency is packaged, or comes from a registry. */
  hasUnseen: boolean;
}

const ALWAYS_READ =
  /^((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json)|\.helmignore|(templates|crds|charts)\/.*)$/s;
const ARCHIVE = /^charts\/(.+?)-v?\d+(?:\.\d+){2}(?:[-+].*)?\.tgz$/s;
/** Helm passes over a subchart whose name starts like this, but for a signature in it. */
const SHELVED = /^(?:charts\/[^/]+\/)*?charts\/[_.].*(?<!\.prov)$/s;
const NOTES = 'templates/NOTES.txt';
const LOCAL = 'file://';

const repository = (url: unknown): string => withoutCredentials(text(url) ?? '');
const dependencyOf = struct({ name: text, alias: text, repository, condition: text, tags: textsOf });
const DEFINITION = firstMapParser('chart/2', struct({ name: text, dependencies: listOf(dependencyOf) }));

export type Dependency = ReturnType<typeof dependencyOf>;

/** `.Files` holds neither of these. */
const ONLY_PARSED = ['Chart.yaml', 'values.yaml'];

export function isAlwaysRead(name: string): boolean {
  return ALWAYS_READ.test(name) && name !== NOTES;
}

/** What a chart reads whatever its templates say. `chartFilesStep` finds the rest. */
export function chartStep(chart: Chart): Step {
  return { key: JSON.stringify(['chart', chart]), subject: chart.dir, read: (reader) => readChart(reader, chart) };
}

async function readChart(reader: Reader, chart: Chart): Promise<void> {
  const { dir } = chart;
  reader.namedIn = childOf(dir, 'Chart.yaml');
  if (!(await reader.file({ dir, name: 'Chart.yaml', by: { kind: 'chart', path: dir }, use: 'yaml' }))) return;
  reader.watch(dir);
  const { files, dependencies } = await loadChart(reader, chart);
  // The notes can fail the render, and the commit that mends them must then count.
  const countsNotes = reader.tree.purpose === 'gate';
  for (const { name, path } of files) {
    if (isAlwaysRead(name) || (countsNotes && name === NOTES))
      reader.input(path, 'read', ONLY_PARSED.includes(name) ? 'yaml' : 'text');
  }
  for (const dependency of dependencies) reader.follow(chartStep(dependency));
  for (const name of ['templates/new.yaml', 'crds/new.yaml']) await reader.anyNewFile(childOf(dir, name));
  for (const path of ['values.yaml', '.helmignore'].map((name) => childOf(dir, name))) {
    if (!(await reader.tree.kindOf(path))) reader.input(path, 'future');
  }
}

/** From `Chart.yaml` and the older `requirements.yaml`, each with the file that names it. */
export async function dependenciesOf(reader: Reader, dir: string): Promise<(Dependency & { path: string })[]> {
  const found = [];
  for (const name of ['Chart.yaml', 'requirements.yaml']) {
    const { kind, path } = await reader.tree.resolve(childOf(dir, name));
    const { dependencies = [] } = (kind === 'file' && (await reader.parsed(path, DEFINITION))) || {};
    found.push(dependencies.map((dependency) => ({ ...dependency, path })));
  }
  return found.flat();
}

export function isLocal({ repository = '' }: Dependency): boolean {
  return repository.startsWith(LOCAL);
}

export async function loadChart(reader: Reader, { dir, isDependency, off = [] }: Chart): Promise<LoadedChart> {
  const all = await chartFiles(reader, dir);
  const archives = all.filter(({ name }) => /^charts\/[^/]+\.tgz$/.test(name));
  const chart: LoadedChart = { files: all, dependencies: [], hasUnseen: archives.length > 0 };
  const dependencies = isDependency ? [] : await dependenciesOf(reader, dir);
  if (dependencies.length === 0) return chart;

  // Helm knows a copy by the name in its Chart.yaml, and `helm package` names an archive after that.
  const present = new Set(archives.flatMap(({ name, home }) => (home === dir && ARCHIVE.exec(name)?.[1]) || []));
  // A switch may have come from a values.yaml that .helmignore leaves out.
  const isOff = new Set(all.some(({ name, home }) => name === 'values.yaml' && home === dir) ? off : []);
  const aliased = new Set(dependencies.flatMap(({ name, alias }) => (alias ? name : [])));
  const unused = new Set<string>();
  for (const { name, home, path } of all) {
    if (name !== 'Chart.yaml' || parentOf(home) !== childOf(dir, 'charts')) continue;
    const { name: own = '' } = (await reader.parsed(path, DEFINITION)) ?? {};
    present.add(own);
    // A copy whose version does not fit is rendered under its own name, whatever becomes of the alias.
    if (isOff.has(own) && !aliased.has(own)) unused.add(nameOf(home));
  }
  const below = childOf(dir, 'charts/').length;
  chart.files = all.filter(
    ({ name, home }) => name === 'Chart.yaml' || !unused.has(home.slice(below).split('/', 1)[0] ?? ''),
  );

  // Argo CD builds the dependencies only if Helm misses one.
  if (dependencies.every(({ name }) => name !== undefined && present.has(name))) return chart;
  for (const dependency of dependencies) {
    const { name = '', repository = '', path } = dependency;
    chart.hasUnseen ||= repository !== '' && !isLocal(dependency);
    if (!isLocal(dependency)) continue;
    const by = { kind: 'path', path } as const;
    const found = await reader.directory({ dir, name: repository.slice(LOCAL.length), by });
    if (found === undefined) continue;
    // The build fails without it, or if its version does not fit.
    if (isOff.has(name)) await reader.file({ dir: found, name: 'Chart.yaml', by, use: 'yaml' });
    else chart.dependencies.push({ dir: found, isDependency: true });
  }
  return chart;
}

/** What Helm loads: it follows symlinks, and leaves out what `.helmignore` names. */
async function chartFiles(reader: Reader, chart: string): Promise<ChartFile[]> {
  const { spend } = reader.tree.budget;
  const rules = await reader.tree.resolve(childOf(chart, '.helmignore'));
  const isIgnored = helmIgnore(rules.kind === 'file' ? await reader.tree.parsed(rules.path, TEXT) : '', spend);
  const files: ChartFile[] = rules.kind === 'file' ? [{ name: '.helmignore', home: chart, path: rules.path }] : [];

  const walk = async (trail: string[], dir: string, below: string): Promise<void> => {
    if (trail.includes(dir)) {
      reader.gap({ kind: 'chart-loop', link: childOf(chart, below), dir });
      return;
    }
    for (const entry of await reader.tree.namesIn(dir)) {
      const name = childOf(below, entry);
      const { kind, links } = await reader.tree.resolve(childOf(dir, entry));
      const isLeftOut = isIgnored(name, kind === 'directory');
      // Helm follows a symlink before it asks whether to leave it out, and fails if it leads nowhere.
      if (isLeftOut && links.length === 0) continue;
      const found = await reader.locate({ dir, name: entry, by: { kind: 'chart', path: chart } });
      if (isLeftOut) continue;
      spend(stepsOfPath(name) + trail.length);
      const subchart = /^(charts\/[^/]+\/)*/.exec(name)?.[0] ?? '';
      if (found?.kind === 'file' && !SHELVED.test(name)) {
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
function helmIgnore(text: string, spend: Spend): (name: string, isDirectory: boolean) => boolean {
  spend(16 * text.length);
  const lines = [...text.split('\n').map((line) => line.trim()), 'templates/.?*'];
  const rules = lines.flatMap((line) => {
    const pattern = line.replace(/^!|\/$/g, '');
    const glob = line === '' || line.startsWith('#') ? undefined : parseGlob(pattern.replace(/^\//, ''));
    return glob ? { line, glob, isPath: pattern.includes('/') } : [];
  });
  return (name, isDirectory) =>
    rules.some(({ line, glob, isPath }) => {
      const subject = isPath ? name : nameOf(name);
      spend(matchSteps(line, subject));
      return ((isDirectory || !line.endsWith('/')) && globMatches(glob, subject)) !== line.startsWith('!');
    });
}
