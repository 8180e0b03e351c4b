// Finds the children in those of a parent's files that change. Nothing is rendered.

import pMap from 'p-map';
import type { Source } from '../../argocd/application.js';
import { type Fields, fieldsOf, isPlainObject, isSameValue, metadataOf, textOf } from '../../common/values.js';
import { loadDocuments } from '../../common/yaml.js';
import { KUSTOMIZATION_NAMES } from '../../watch/inputs/kustomization.js';
import { nameOf } from '../../watch/inputs/repo-path.js';
import type { CommitSnapshot } from '../affected/commits.js';
import { type Found, objectsIn } from '../files/objects.js';
import { FileError } from '../files/text.js';
import {
  type Identity,
  isFarReaching,
  type Patch,
  patchesOf,
  renamed,
  renames,
  transformsOf,
} from './kustomizations.js';

/** A source at one commit. */
export interface SourceAt {
  nodes: CommitSnapshot['nodes'];
  /** Each plain file that it reads, with the kustomizations that lead to it. */
  chains: Map<string, string[]>;
  /** False if it may read more, as where a kustomization is broken or a plugin runs. */
  isComplete: boolean;
  /** Undefined past a limit. */
  read(path: string): Promise<string | undefined>;
}

/** An Application or an ApplicationSet, as its file has it. */
export interface Child extends Pick<Found, 'group' | 'object' | 'file'> {
  /** As kustomize leaves it. */
  identity: Identity;
}

export interface SourceChange {
  base: Child[];
  head: Child[];
  /** Those whose patches differ. */
  patched: Child[];
  /** A kustomization does more than list files. */
  isAltered: boolean;
  /** The changed files whose effect on children is not known. */
  unexplained: string[];
}

interface Side extends SourceAt {
  kustomizations: Map<string, Fields>;
  patches: Map<string, Patch>;
}

const READ_AT_ONCE = 8;

export async function sourceChange(source: Source, before: SourceAt, after: SourceAt): Promise<SourceChange> {
  const [was, is] = [completed(before, after), completed(after, before)];
  const shaOf = ({ chains, nodes }: SourceAt, file: string): unknown => chains.has(file) && nodes.get(file)?.sha;
  const changed = [...new Set([...was.chains.keys(), ...is.chains.keys()])].filter(
    (file) => shaOf(was, file) !== shaOf(is, file),
  );
  // Reading is limited, and these matter most.
  await pMap(changed, (file) => Promise.all([was.read(file), is.read(file)]), { concurrency: READ_AT_ONCE });
  const [base, head] = [await sideOf(was), await sideOf(is)];
  const options = fieldsOf(source.kustomize);
  const all = [options, ...base.kustomizations.values(), ...head.kustomizations.values()];
  const patchFiles = new Set([...base.patches.values(), ...head.patches.values()].map(({ path }) => path));
  const unexplained = new Set(all.some(isFarReaching) || !base.isComplete || !head.isComplete ? changed : []);

  function placed(side: Side, { group, object, file }: Omit<Child, 'identity'>, chain: string[]): Child {
    // A chain is only one way to a file, and another may give it a second name.
    for (const [other, fields] of side.kustomizations)
      if (renames(fields) && !chain.includes(other)) unexplained.add(file);
    const [own, ...inner] = chain.map((one) => side.kustomizations.get(one) ?? {});
    const { name, namespace } = metadataOf(object);
    const written = { name: textOf(name) ?? '', namespace: textOf(namespace) };
    return { group, object, file, identity: renamed(written, [{ ...own, ...options }, ...inner]) };
  }

  const change: Omit<SourceChange, 'unexplained'> = {
    base: [],
    head: [],
    patched: [],
    isAltered: all.some((fields) => (fields === options ? Object.keys(fields).length > 0 : alters(fields))),
  };
  for (const file of changed.filter((one) => !patchFiles.has(one))) {
    if (isKustomization(file)) {
      const [old, present] = [base, head].map((side) => (side.chains.has(file) ? side.kustomizations.get(file) : {}));
      if (!old || !present || !isSameValue(transformsOf(old), transformsOf(present))) unexplained.add(file);
      continue;
    }
    const [old, present] = await Promise.all(
      [base, head].map(async (side) => (side.chains.has(file) ? childrenIn(await side.read(file), file) : [])),
    );
    if (!old || !present) unexplained.add(file);
    for (const child of (present && old) ?? []) change.base.push(placed(base, child, base.chains.get(file) ?? []));
    for (const child of (old && present) ?? []) change.head.push(placed(head, child, head.chains.get(file) ?? []));
  }

  for (const [side, other] of [[head, base] as const, [base, head] as const]) {
    for (const [key, patch] of side.patches) {
      const isUnread = other.chains.has(patch.file) && !other.kustomizations.has(patch.file);
      if (other.patches.has(key) || isUnread) continue;
      const file = patch.path ?? patch.file;
      const targets = targetsOf(patch, patch.path === undefined ? patch.text : await side.read(patch.path));
      const chain = [...(side.chains.get(patch.file) ?? []), patch.file];
      if (!targets) unexplained.add(file);
      for (const object of targets ?? [])
        change.patched.push(placed(side, { group: 'applications', object, file }, chain));
    }
  }
  return { ...change, unexplained: [...unexplained] };
}

/** A file that was not reached has not gone, as long as Git has it. */
function completed(at: SourceAt, other: SourceAt): SourceAt {
  const unreached = at.isComplete ? [] : [...other.chains].filter(([file]) => at.nodes.has(file));
  return { ...at, chains: new Map([...unreached, ...at.chains]) };
}

function isKustomization(file: string): boolean {
  return KUSTOMIZATION_NAMES.includes(nameOf(file));
}

function alters({ namespace: _, ...fields }: Fields): boolean {
  return transformsOf(fields) !== undefined || patchesOf('', fields).length > 0;
}

async function sideOf(at: SourceAt): Promise<Side> {
  const side: Side = { ...at, kustomizations: new Map(), patches: new Map() };
  for (const file of [...at.chains.keys()].filter(isKustomization)) {
    const text = await at.read(file);
    const documents = text === undefined ? undefined : loadDocuments(text, { json: true });
    if (!Array.isArray(documents)) {
      side.isComplete = false;
      continue;
    }
    const fields = fieldsOf(documents.find(isPlainObject));
    side.kustomizations.set(file, fields);
    for (const patch of patchesOf(file, fields))
      side.patches.set(JSON.stringify([patch, at.nodes.get(patch.path ?? '')?.sha]), patch);
  }
  return side;
}

/** Undefined unless the text is plain manifests, as a template, a value file or Jsonnet is not. */
export function childrenIn(text: string | undefined, file: string): Found[] | undefined {
  if (text === undefined || (/(?:^|\/)templates\//.test(file) && text.includes('{{'))) return undefined;
  const documents = loadDocuments(text, { json: true });
  const isManifest = (one: unknown): boolean =>
    one === null || (isPlainObject(one) && 'apiVersion' in one && 'kind' in one);
  if (!Array.isArray(documents) || !documents.every(isManifest)) return undefined;
  try {
    const { found, nearMisses } = objectsIn(text, file);
    if (nearMisses.some(({ code }) => code !== 'repeated-key')) return undefined;
    return found.filter(({ group }) => group === 'applications' || group === 'applicationSets');
  } catch (error) {
    if (error instanceof FileError) return undefined;
    throw error;
  }
}

/** The Applications that a patch changes. Undefined if it may select others, change a set, or delete. */
function targetsOf({ target, file }: Patch, text: string | undefined): Fields[] | undefined {
  const { kind, name } = fieldsOf(target);
  if (typeof kind === 'string' && /^\w+$/.test(kind) && !kind.startsWith('Application')) return [];
  if (text === undefined || text.includes('$patch')) return undefined;
  if (target)
    return kind === 'Application' && /^[\w.-]+$/.test(textOf(name) ?? '') ? [{ metadata: { name } }] : undefined;
  const found = childrenIn(text, nameOf(file));
  return found?.every(({ group }) => group === 'applications') ? found.map(({ object }) => object) : undefined;
}
