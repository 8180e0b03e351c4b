import { join, posix, sep } from 'node:path';
import { NotFoundError } from '../../common/errors.js';
import { fieldsOf, metadataOf, objectName } from '../../common/values.js';
import { pathInRepository } from '../../git/checkout/locate.js';
import { childOf, isWithin } from '../../watch/inputs/repo-path.js';
import type { Commits, Range } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import type { NotExpanded } from '../expansion/errors.js';
import { readFolderFile } from '../files/folder.js';
import { type Located, manifestsOf } from '../files/manifests.js';
import type { Contents } from '../files/objects.js';
import { FileError } from '../files/text.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { type FleetSet, setInFile } from '../fleet/sets.js';
import type { Manifest, Manifests } from './children.js';

/** An ApplicationSet at one commit: as it is, in a file that cannot be read, or not there. */
export type Version = FleetSet | NotExpanded | undefined;

export interface SetVersions {
  /** As it is at the head, or else at the base, or else in the fleet. */
  set: FleetSet;
  base: Version;
  head: Version;
}

const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;

/** The objects under `--apps` at both commits. */
export interface Written extends Manifests {
  sets: SetVersions[];
  warnings: Warning[];
}

/** Each ApplicationSet, and the Applications whose file differs. Only such files are read from Git. */
export async function writtenVersions(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  folder: AppsFolder | undefined,
): Promise<Written> {
  const unchanged = (set: FleetSet): SetVersions => ({ set, base: set, head: set });
  if (!folder) return { sets: fleet.sets.map(unchanged), base: [], head: [], amended: [], warnings: [] };
  const { files } = await commits.changesIn(range);
  const paths = files.filter((path) => path === folder.inRepository || isManifestIn(folder, path));
  const base = await objectsAt(fleet, commits, range.base, paths, folder);
  const head = await objectsAt(fleet, commits, range.head, paths, folder);
  const changedFiles = new Set(paths.map((path) => fileAt(folder, path)));
  const versions = new Map<string, SetVersions>();
  const isRendered = ({ file = '' }: FleetSet): boolean =>
    (fleet.charts ?? []).some((chart) => file.startsWith(join(chart, 'templates', sep)));
  for (const set of fleet.sets)
    if (!changedFiles.has(set.file ?? '') || isRendered(set)) versions.set(set.name, unchanged(set));
  for (const set of [...head.sets, ...base.sets, ...fleet.sets]) {
    if (versions.has(set.name) || !fleet.serves(set.object)) continue;
    versions.set(set.name, { set, base: base.versionOf(set), head: head.versionOf(set) });
  }
  return { sets: [...versions.values()], ...applicationsIn(fleet, folder, changedFiles, base, head) };
}

interface Objects {
  applications: Located[];
  sets: FleetSet[];
  /** The files that may hold more than was read. */
  unread: Set<string>;
  versionOf(set: FleetSet): Version;
}

function applicationsIn(
  { apps }: Fleet,
  { given, inRepository }: AppsFolder,
  changedFiles: Set<string>,
  base: Objects,
  head: Objects,
): Omit<Written, 'sets'> {
  const maker = `the ${MANIFEST_NAME.test(inRepository) ? 'file' : 'folder'} ${given}`;
  const elsewhere = new Set(apps.flatMap(({ app, file }) => (file === undefined || changedFiles.has(file) ? [] : app)));
  // What a broken file seems to lack has not gone.
  const hidden = new Set<string>();
  const manifestsOn = (side: Objects, other: Objects): Manifest[] => {
    const paired = new Set(other.applications.map(({ object }) => objectName(object)));
    return side.applications.flatMap(({ object, file }) => {
      if (paired.has(objectName(object)) || !other.unread.has(file))
        return { object: fieldsOf(object), file, maker, isRepeated: elsewhere.has(objectName(object)) };
      hidden.add(file);
      return [];
    });
  };
  const [before, after] = [manifestsOn(base, head), manifestsOn(head, base)];
  const message =
    'This file cannot be read at both commits, so what the change does to its Applications is not listed.';
  return {
    base: before,
    head: after,
    amended: [],
    warnings: [...hidden].map((file) => ({
      ...finding('file-unreadable', message, 'Review it by hand.'),
      file,
      line: 1,
    })),
  };
}

function isManifestIn({ inRepository }: AppsFolder, path: string): boolean {
  return isWithin(inRepository, path) && MANIFEST_NAME.test(path) && !/(?:^|\/)node_modules\//.test(path);
}

async function objectsAt(
  { settings }: Fleet,
  commits: Commits,
  commit: string,
  paths: string[],
  folder: AppsFolder,
): Promise<Objects> {
  const { nodes, files } = await commits.snapshotAt(commit);
  const faults = new Map<string, NotExpanded>();
  const contents: Contents[] = [];
  for (const path of paths) {
    const node = nodes.get(path);
    if (!node || files.get(path) !== 'file') continue;
    const file = fileAt(folder, path);
    const charts = [...path.matchAll(/(?:^|\/)templates\//g)].map(({ index }) => path.slice(0, index));
    const chart = charts.find((dir) => files.has(childOf(dir, 'Chart.yaml')));
    try {
      const bytes = await commits.git.blob(commits.repo, node.sha);
      contents.push(readFolderFile({ path: file, type: 'manifest', chart }, bytes));
    } catch (error) {
      if (!(error instanceof FileError || error instanceof NotFoundError)) throw error;
      faults.set(file, { why: error instanceof FileError ? 'invalid' : 'no files', cause: error.message });
    }
  }
  const { applications, applicationSets, nearMisses, unreadable } = manifestsOf(contents, [], settings.argocdNamespace);
  const sets = applicationSets.map(setInFile);
  const byName = new Map(sets.map((set) => [set.name, set]));
  const nameOf = (object: unknown): unknown => metadataOf(object).name;
  const missed = ({ file, object }: FleetSet): NotExpanded | undefined => {
    const miss = nearMisses.find(
      (one) =>
        one.file === file && one.code !== 'repeated-key' && (!one.object || nameOf(one.object) === nameOf(object)),
    );
    return miss && { why: 'invalid', cause: `${file}:${miss.line}: ${miss.message}` };
  };
  const repeated = unreadable.flatMap(({ duplicate }) => (duplicate?.group === 'applications' ? duplicate : []));
  return {
    applications: [...applications, ...repeated],
    sets,
    unread: new Set([
      ...faults.keys(),
      ...nearMisses.flatMap(({ code, file }) => (code === 'repeated-key' ? [] : file)),
    ]),
    versionOf: (set) => byName.get(set.name) ?? faults.get(set.file ?? '') ?? missed(set),
  };
}

/** The file or folder of `--apps`, where it lies in the compared repository. */
export interface AppsFolder {
  given: string;
  inRepository: string;
}

export function appsFolderOf({ origin }: Fleet): AppsFolder | undefined {
  if (!('path' in origin) || origin.repo === undefined) return undefined;
  const inRepository = pathInRepository(origin.repo, origin.path);
  return inRepository === undefined ? undefined : { given: origin.path, inRepository };
}

/** Turns a path in the repository into the name that the file has under `--apps`. */
function fileAt({ given, inRepository }: AppsFolder, path: string): string {
  return path === inRepository ? given : join(given, posix.relative(`/${inRepository}`, `/${path}`));
}
