import { pathMatches } from '../watch/paths.js';
import { type Fields, mapsOf, parseMaps, textOf } from './fields.js';
import type { FileTree } from './file-tree.js';
import { globMatcher } from './glob.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath, nameOf } from './repo-path.js';

interface ChartFile {
  /** As the chart, or the subchart that holds it, names it. */
  name: string;
  path: string;
}

const DEFINITION = /^(Chart|requirements)\.yaml$/;
const ALWAYS_READ =
  /^((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json)|\.helmignore|(templates|crds|charts)\/.*)$/s;
const NOTES = 'templates/NOTES.txt';

export function chartStep(dir: string): Step {
  return { key: `chart\0${dir}`, subject: dir, read: (reader) => readChart(reader, dir) };
}

async function readChart(reader: Reader, dir: string): Promise<void> {
  if ((await reader.file({ dir, name: 'Chart.yaml', by: { kind: 'chart', path: dir } })) === undefined) return;
  reader.watch(dir);
  reader.example(childOf(dir, 'templates/new.yaml'), 'future');
  const files = await chartFiles(reader, dir);

  const others: ChartFile[] = [];
  for (const file of files) {
    if (ALWAYS_READ.test(file.name) && file.name !== NOTES) reader.input(file.path);
    else if (file.name !== NOTES) others.push(file);
    if (!DEFINITION.test(file.name)) continue;
    const by = { kind: 'path', path: file.path } as const;
    for (const name of localDependencies(await reader.documents(file.path))) {
      const dependency = await reader.directory({ dir: joinPath(file.path, '..'), name, by });
      if (dependency !== undefined) reader.follow(chartStep(dependency));
    }
  }
  if (others.length === 0) return;

  const uses = await fileUses(reader.tree, [...files, ...(await libraryTemplates(reader.tree, dir, new Set([dir])))]);
  for (const { name, path } of others) {
    if (uses.named.some((matches) => matches(name))) reader.input(path);
    else if (uses.computed.some((matches) => matches(name))) reader.input(path, 'possible');
  }
}

function localDependencies(documents: Fields[]): string[] {
  return mapsOf(documents[0]?.dependencies).flatMap(({ repository }) => {
    const url = textOf(repository);
    return url?.startsWith('file://') ? [url.slice('file://'.length)] : [];
  });
}

/** What Helm loads: it follows symlinks, and leaves out what `.helmignore` names. */
async function chartFiles(reader: Reader, chart: string): Promise<ChartFile[]> {
  const rules = await reader.tree.resolve(childOf(chart, '.helmignore'));
  const isIgnored = helmIgnore(rules.kind === 'file' ? await reader.tree.read(rules.path) : '');
  const files: ChartFile[] = rules.kind === 'file' ? [{ name: '.helmignore', path: rules.path }] : [];
  const walked = new Set<string>();

  const walk = async (trail: string[], dir: string, below: string): Promise<void> => {
    if (trail.includes(dir)) {
      reader.gap({ kind: 'chart-loop', link: childOf(chart, below), dir });
      return;
    }
    // Symlinks can lead to one directory in exponentially many ways.
    if (walked.size === walked.add(`${dir}\0${below.split('/', 1)[0]}`).size) return;
    for (const entry of reader.tree.namesIn(dir)) {
      const name = childOf(below, entry);
      if (isIgnored(name, (await reader.tree.resolve(childOf(dir, entry))).kind === 'directory')) continue;
      const found = await reader.locate({ dir, name: entry, by: { kind: 'chart', path: chart } });
      if (found?.kind === 'file') files.push({ name: name.replace(/^(charts\/[^/]+\/)+/, ''), path: found.path });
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

/** A library chart's templates run with the files of the chart that includes them. */
async function libraryTemplates(tree: FileTree, dir: string, seen: Set<string>): Promise<ChartFile[]> {
  const definition = childOf(dir, 'Chart.yaml');
  if (tree.kindOf(definition) !== 'file') return [];
  const files: ChartFile[] = [];
  const documents = await tree
    .read(definition)
    .then(parseMaps)
    .catch(() => []);
  for (const name of localDependencies(documents)) {
    const { path } = await tree.resolve(joinPath(dir, name));
    if (seen.has(path)) continue;
    seen.add(path);
    const helpers = tree.namesIn(childOf(path, 'templates'), '_').map((entry) => `templates/${entry}`);
    files.push(...helpers.map((helper) => ({ name: helper, path: childOf(path, helper) })));
    files.push(...(await libraryTemplates(tree, path, seen)));
  }
  return files.filter((file) => tree.kindOf(file.path) === 'file');
}

type Matcher = (name: string) => boolean;

const FILES_USE = /\.Files\b(?:\.(?:Get|GetBytes|GetString|Lines|Glob)\s+(\(\s*printf\s+)?["`]([^"`]*)["`])?/g;

/** The other files of a chart reach the output only through `.Files`. */
async function fileUses(tree: FileTree, files: ChartFile[]): Promise<{ named: Matcher[]; computed: Matcher[] }> {
  const templates = files.filter(({ name }) => name.startsWith('templates/') || name === 'values.yaml');
  const texts = await Promise.all(templates.map(({ path }) => tree.read(path)));
  const named = new Set<string>();
  const computed = new Set<string>();
  for (const [, format, name] of texts.flatMap((text) => [...text.matchAll(FILES_USE)])) {
    if (name !== undefined && format === undefined) named.add(name);
    else computed.add(name?.replace(/%\w/g, '*') ?? '*');
  }
  return {
    named: [...named].map((pattern) => globMatcher(pattern, 'path')),
    computed: [...computed].map((pattern) => globMatcher(pattern, 'flat')),
  };
}
