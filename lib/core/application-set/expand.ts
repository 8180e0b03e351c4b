import { fieldsOf } from '../inputs/fields.js';
import { nameOf, parentOf } from '../inputs/repo-path.js';
import { isPlainObject } from '../util/plain-object.js';
import type { Expansion, GeneratorFiles, NotExpanded } from './expansion.js';
import { directorySelector } from './git-generator.js';

type Parameters = Map<string, string>;

const OUTSIDE = ['clusters', 'clusterDecisionResource', 'scmProvider', 'pullRequest', 'plugin'];

/** The Applications of a set's list and Git directory generators, where its template holds only plain fields. */
export async function expandSet(set: unknown, filesOf: GeneratorFiles): Promise<Expansion> {
  const [metadata, spec] = [fieldsOf(fieldsOf(set).metadata), fieldsOf(fieldsOf(set).spec)];
  if (spec.templatePatch !== undefined) return { applications: [], notExpanded: [unsupported('templatePatch')] };
  const expansion: Expansion = { applications: [], notExpanded: [] };
  const owner = { apiVersion: 'argoproj.io/v1alpha1', kind: 'ApplicationSet', name: metadata.name, controller: true };
  for (const generator of [spec.generators ?? []].flat()) {
    const found = await generate(fieldsOf(generator), spec.goTemplate === true, filesOf);
    if (!Array.isArray(found)) {
      expansion.notExpanded.push(found);
      continue;
    }
    for (const parameters of found) {
      const unknown: string[] = [];
      const filled = fieldsOf(fill(spec.template, parameters, unknown));
      if (unknown.length > 0) {
        expansion.notExpanded.push(unsupported(`the template ${unknown[0]}`));
        break;
      }
      expansion.applications.push({
        apiVersion: owner.apiVersion,
        kind: 'Application',
        metadata: { ...fieldsOf(filled.metadata), namespace: metadata.namespace, ownerReferences: [owner] },
        spec: filled.spec,
      });
    }
  }
  return expansion;
}

async function generate(
  generator: Record<string, unknown>,
  goTemplate: boolean,
  filesOf: GeneratorFiles,
): Promise<Parameters[] | NotExpanded> {
  const outside = OUTSIDE.find((name) => name in generator);
  if (outside) return { why: 'outside', cause: `the generator "${outside}" needs a cluster or a service` };
  const [list, git] = [fieldsOf(generator.list), fieldsOf(generator.git)];
  const known = ['list', 'git', 'elements', 'repoURL', 'revision', 'directories', 'requeueAfterSeconds'];
  const other = Object.keys({ ...generator, ...list, ...git }).find((key) => !known.includes(key));
  if (other) return unsupported(`"${other}"`);
  const named = (entries: [string, unknown][]): Parameters =>
    new Map(
      entries.flatMap(([key, value]) => (typeof value === 'string' ? [[goTemplate ? `.${key}` : key, value]] : [])),
    );
  if (!generator.git) return [list.elements ?? []].flat().map((element) => named(Object.entries(fieldsOf(element))));
  const snapshot = await filesOf(String(git.repoURL), String(git.revision));
  if ('absent' in snapshot) return { why: 'no files', cause: snapshot.absent };
  const items = [git.directories].flat().map(fieldsOf);
  const selects = directorySelector(items.map((item) => ({ path: String(item.path), exclude: item.exclude === true })));
  const dirs = new Set([...snapshot.files.keys()].map(parentOf));
  for (const dir of dirs) dirs.add(parentOf(dir));
  return [...dirs].filter(selects).map((dir) =>
    named([
      [goTemplate ? 'path.path' : 'path', dir],
      ['path.basename', nameOf(dir)],
    ]),
  );
}

function fill(value: unknown, parameters: Parameters, unknown: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => fill(item, parameters, unknown));
  if (isPlainObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map((entry) => fill(entry, parameters, unknown) as [string, unknown]),
    );
  }
  if (typeof value !== 'string') return value;
  return value.replace(/\{\{([^{}]*)\}\}/g, (action, name: string) => {
    if (!parameters.has(name.trim())) unknown.push(action);
    return parameters.get(name.trim()) ?? action;
  });
}

function unsupported(form: string): NotExpanded {
  return { why: 'unsupported', cause: `pathgate does not expand ${form}` };
}
