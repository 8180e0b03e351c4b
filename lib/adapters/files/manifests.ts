import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import type { Documents, Field } from './documents.js';
import { jsonDocuments } from './json-documents.js';
import { manifestFiles } from './manifest-files.js';
import { accessError, decodeText, FileError, readText } from './text.js';
import { yamlDocuments } from './yaml-documents.js';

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
}

type Group = Exclude<keyof Manifests, 'unreadable'>;
type Mapping = Record<string, unknown>;

interface Found {
  group: Group;
  object: Mapping;
  file: string;
  lineOf(field: Field): number;
}

const ARGO_KINDS = new Map<unknown, Group>([
  ['Application', 'applications'],
  ['AppProject', 'projects'],
  ['ApplicationSet', 'applicationSets'],
]);

/** An array of Lists is the deepest that any tool prints. A limit also ends a list that holds itself by an alias. */
const MAX_LIST_DEPTH = 2;
const MAY_CONCERN_US = new RegExp(
  String.raw`\bkind\W+(?:Application(?:Set)?|AppProject)(?:List)?\b|argoproj\.io/v1[^]{0,200}\bApplication\b|${ROLLOUT_LABEL}`,
);
const MAY_BE_ARGOCD_OUTPUT = /\bdestination"?:/;
const HELM_ACTION = /\{\{-?\s*(?:\.Values|\.Release|\.Chart|\$|(?:include|template|toYaml|range|if|with|define|end)\b)/;

/** Reads Argo CD's objects and pathgate's rollouts from a YAML or JSON file, or from all of those under a folder. */
export async function readManifests(path: string, defaults: { namespace: string }): Promise<Manifests> {
  const stats = await stat(path).catch((error: unknown) => {
    throw accessError(path, error);
  });
  if (!stats.isDirectory()) return collect(objectsIn(await readText(path), path), [], defaults.namespace);

  const { files, faults } = manifestFiles(path);
  const found = files.flatMap((file) => {
    try {
      return objectsInFolderFile(file);
    } catch (error) {
      faults.push(error instanceof FileError ? error : accessError(file, error));
      return [];
    }
  });
  const unreadable = faults.map(({ file, line = 1, reason }) => ({ file, line, cause: reason }));
  return collect(found, unreadable, defaults.namespace);
}

/** Most files of a repository are none of our business, and neither are their faults. */
function objectsInFolderFile(file: string): Found[] {
  // For thousands of small files, this is several times faster than reading asynchronously.
  const bytes = readFileSync(file);
  // Not decoded, so that an Application in a wrong or mixed encoding is still noticed, and reported.
  const roughText = bytes.toString('latin1').replaceAll('\0', '');
  const named = MAY_CONCERN_US.test(roughText);
  if (!named && !MAY_BE_ARGOCD_OUTPUT.test(roughText)) return [];
  try {
    // Unquoted, `name: {{ .Values.name }}` is valid YAML for a mapping.
    const isTemplate = ({ object }: Found): boolean =>
      isPlainObject(mappingAt(object, 'metadata').name) && HELM_ACTION.test(roughText);
    return objectsIn(decodeText(bytes, file), file).filter((found) => !isTemplate(found));
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    const line = error.line ?? 1;
    const around = roughText.split(/\r\n?|\n/).slice(Math.max(0, line - 2), line);
    if (!named || HELM_ACTION.test(around.join('\n'))) return [];
    throw error;
  }
}

function parseDocuments(text: string, file: string): Documents {
  const namedJson = /\.json$/i.test(file);
  if (!namedJson && !/^\s*(?:\[\s*)?\{\s*"/.test(text)) return yamlDocuments(text, file);
  try {
    return jsonDocuments(text, file);
  } catch (error) {
    // YAML would take some broken JSON for something else, so a file that is JSON by name and by look stays JSON.
    if (namedJson && /^\s*[[{/]/.test(text)) throw error;
    return yamlDocuments(text, file);
  }
}

function objectsIn(text: string, file: string): Found[] {
  const documents = parseDocuments(text, file);
  const found: Found[] = [];
  const visit = (value: unknown, document: number, at: Field, itemKind?: string): void => {
    if (value === null || value === undefined) return;
    const lineOf = (field: Field): number => documents.lineOf(document, [...at, ...field]);
    const depth = at.filter((key) => typeof key === 'number').length;
    if (Array.isArray(value) && depth < MAX_LIST_DEPTH) {
      for (const [index, item] of value.entries()) visit(item, document, [...at, index], itemKind);
    } else if (!isPlainObject(value)) {
      throw new FileError(
        file,
        lineOf([]),
        'this is not a Kubernetes object. Give manifests, or what `kubectl get applications -o yaml` prints.',
      );
    } else if (typeof value.kind === 'string' && value.kind.endsWith('List') && 'items' in value) {
      const kind = value.kind.slice(0, -'List'.length);
      if (kind !== '' && !argoGroup(kind, value.apiVersion)) return;
      if (value.items !== null && !Array.isArray(value.items)) {
        throw new FileError(file, lineOf(['items']), '"items" is not a list. Start each item with "- ".');
      }
      visit(value.items, document, [...at, 'items'], kind || undefined);
    } else {
      const group = groupOf(value, itemKind);
      if (group) found.push({ group, object: value, file, lineOf });
    }
  };
  for (const [document, value] of documents.values.entries()) visit(value, document, []);
  return found;
}

function groupOf(object: Mapping, itemKind: string | undefined): Group | undefined {
  if (object.kind === 'ConfigMap') {
    const label = mappingAt(mappingAt(object, 'metadata'), 'labels')[ROLLOUT_LABEL];
    return label === 'true' || label === true ? 'rollouts' : undefined;
  }
  // The `argocd` command prints Applications without their kind.
  const spec = mappingAt(object, 'spec');
  const implied = 'metadata' in object && 'destination' in spec && 'project' in spec ? 'Application' : undefined;
  return argoGroup(object.kind ?? itemKind ?? implied, object.apiVersion);
}

function argoGroup(kind: unknown, apiVersion: unknown): Group | undefined {
  return typeof apiVersion !== 'string' || apiVersion.startsWith('argoproj.io/') ? ARGO_KINDS.get(kind) : undefined;
}

function collect(found: Found[], unreadable: Unreadable[], defaultNamespace: string): Manifests {
  const manifests: Manifests = { applications: [], rollouts: [], projects: [], applicationSets: [], unreadable };
  const taken = new Map<string, Located>();
  for (const [index, { group, object, file, lineOf }] of found.entries()) {
    const metadata = mappingAt(object, 'metadata');
    const namespace = metadata.namespace || defaultNamespace;
    // One without a proper name is passed on, to be reported with the rest of what is malformed.
    const name =
      typeof metadata.name === 'string' && typeof namespace === 'string'
        ? `${namespace}/${metadata.name}`
        : `#${index}`;
    const key = `${group}/${name}`;
    const first = taken.get(key);
    if (first) {
      const cause = `${name} is already defined at ${first.file}:${first.line}, so this one is left out. Rename or remove one of them.`;
      unreadable.push({ file, line: lineOf([]), cause });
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

function mappingAt(object: Mapping, key: string): Mapping {
  const value = object[key];
  return isPlainObject(value) ? value : {};
}
