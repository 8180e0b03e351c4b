import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { type Field, fieldsOf } from '../../common/values.js';
import { manifestFiles, readFolderFile } from './folder.js';
import type { Group } from './kinds.js';
import { type Contents, type NearMiss, objectsIn } from './objects.js';
import { accessError, FileError, fileName, isFolder, readText } from './text.js';

export interface Located {
  group: Group;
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
  /** Set where nothing is wrong but that an earlier object has taken this one's name. */
  duplicate?: Located;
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

/** Kubernetes allows 63 characters for a namespace, and 253 for a name. */
const LONGEST_NAME = 63 + 1 + 253;
const TOO_LONG = 'its name is over the 253 characters that Kubernetes allows. Shorten it.';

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
  const taken = new Set<string>();
  for (const [index, { group, object, file, lineOf }] of found.entries()) {
    const metadata = fieldsOf(object.metadata);
    const namespace = metadata.namespace || defaultNamespace;
    // An object without a usable name is kept, so that it is reported as malformed.
    const name =
      typeof metadata.name === 'string' && typeof namespace === 'string'
        ? `${namespace}/${metadata.name}`
        : `#${index}`;
    if (name.length > LONGEST_NAME) {
      unreadable.push({ file, line: lineOf(['metadata', 'name']), cause: TOO_LONG });
      continue;
    }
    const key = `${group}/${name}`;
    const located = {
      group,
      object: { ...object, metadata: { ...metadata, namespace, uid: metadata.uid || madeUpUid(key) } },
      file,
      get line() {
        return lineOf([]);
      },
      lineOf,
    };
    if (taken.has(key)) unreadable.push(repeated(located));
    else manifests[group].push(located);
    taken.add(key);
  }
  return manifests;
}

function madeUpUid(key: string): string {
  const digest = createHash('sha256').update(key).digest('hex');
  return digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

export function repeated(duplicate: Located): Unreadable {
  return {
    file: duplicate.file,
    line: duplicate.line,
    cause: 'Another file defines an object of this kind and name.',
    duplicate,
  };
}
