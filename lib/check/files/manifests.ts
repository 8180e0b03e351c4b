import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { type Field, fieldsOf } from '../../common/values.js';
import { manifestFiles, readFolderFile } from './folder.js';
import { type Contents, type NearMiss, objectsIn } from './objects.js';
import { accessError, FileError, fileName, isFolder, readText } from './text.js';

export interface Located {
  object: unknown;
  file: string;
  readonly line: number;
  /** The line of a field, or of the nearest thing around it that the file has. */
  lineOf(field: Field): number;
}

export interface Unreadable {
  file: string;
  line: number;
  cause: string;
}

export interface Manifests {
  applications: Located[];
  rollouts: Located[];
  projects: Located[];
  applicationSets: Located[];
  /** A folder's files that cannot be read, and every object whose name an earlier one has taken. */
  unreadable: Unreadable[];
  nearMisses: NearMiss[];
}

/** Reads Argo CD's objects and pathgate's rollouts from a YAML or JSON file, or from all of those under a folder. */
export async function readManifests(path: string, defaults: { namespace: string }): Promise<Manifests> {
  if (!(await isFolder(path)))
    return manifestsOf([objectsIn(await readText(path), fileName(path))], [], defaults.namespace);

  const { files, faults } = manifestFiles(path);
  const contents = files.flatMap((file) => {
    try {
      // For thousands of small files, this is several times faster than reading asynchronously.
      return readFolderFile(file, readFileSync(file.path));
    } catch (error) {
      faults.push(error instanceof FileError ? error : accessError(file.path, error));
      return [];
    }
  });
  const unreadable = faults.map(({ file, line = 1, reason }) => ({ file, line, cause: reason }));
  return manifestsOf(contents, unreadable, defaults.namespace);
}

export function manifestsOf(contents: Contents[], unreadable: Unreadable[], defaultNamespace: string): Manifests {
  const found = contents.flatMap((inFile) => inFile.found);
  const nearMisses = contents.flatMap((inFile) => inFile.nearMisses);
  const manifests: Manifests = {
    applications: [],
    rollouts: [],
    projects: [],
    applicationSets: [],
    unreadable,
    nearMisses,
  };
  const taken = new Map<string, Located>();
  for (const [index, { group, object, file, lineOf }] of found.entries()) {
    const metadata = fieldsOf(object.metadata);
    const namespace = metadata.namespace || defaultNamespace;
    // An object without a usable name is kept, so that it is reported as malformed.
    const name =
      typeof metadata.name === 'string' && typeof namespace === 'string'
        ? `${namespace}/${metadata.name}`
        : `#${index}`;
    const key = `${group}/${name}`;
    const first = taken.get(key);
    if (first) {
      unreadable.push({ file, line: lineOf([]), cause: alreadyDefined(name, first) });
      continue;
    }
    const located: Located = {
      object: { ...object, metadata: { ...metadata, namespace, uid: metadata.uid || madeUpUid(key) } },
      file,
      get line() {
        return lineOf([]);
      },
      lineOf,
    };
    taken.set(key, located);
    manifests[group].push(located);
  }
  return manifests;
}

function madeUpUid(key: string): string {
  const digest = createHash('sha256').update(key).digest('hex');
  return digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

export function alreadyDefined(name: string, first: Pick<Located, 'file' | 'line'>): string {
  return `${name} is already defined at ${first.file}:${first.line}, so this one is left out. Rename or remove one of them.`;
}
