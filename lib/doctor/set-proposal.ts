import { posix } from 'node:path';
import { type Application, sourcesOf } from '../core/argocd/application.js';
import { fieldsOf, mapsOf, nodesOf, textOf, textsOf } from '../core/inputs/fields.js';
import { childOf, joinPath } from '../core/inputs/repo-path.js';
import { itemsOf } from './item-checks.js';

/** A generated Application, and the paths annotation that is right for it. */
export interface Proposed {
  application: Application;
  annotation: string;
}

/** One annotation for the template that gives each Application exactly its own, if there is one. */
export function sharedAnnotation(set: unknown, members: Proposed[]): string | undefined {
  const template = soleTemplate(set);
  const spelt = members.map(({ application, annotation }) =>
    itemsOf(annotation).map((item) => spellings(item, application, template)),
  );
  const known = spelt.map((items) => new Set(items.flat()));
  const chosen = spelt.map((items) => items.map((ways) => ways.find((way) => known.every((own) => own.has(way)))));
  if (chosen.length === 0 || chosen.flat().includes(undefined)) return undefined;
  return [...new Set(chosen.flat())].join(';');
}

/** Undefined where a patch or a generator's own template may have the last word. */
function soleTemplate(set: unknown): unknown {
  const { template, templatePatch, generators } = fieldsOf(fieldsOf(set).spec);
  const sourcesIn = (node: unknown): unknown[] => {
    const { source, sources } = fieldsOf(fieldsOf(fieldsOf(node).template).spec);
    return mapsOf([source, sources].flat());
  };
  return templatePatch || nodesOf(generators).some((node) => sourcesIn(node).length > 0) ? undefined : template;
}

/** The ways to write an item, first those that will also suit Applications yet to be generated. */
function spellings(item: string, application: Application, template: unknown): string[] {
  if (!item.startsWith('/')) return [item];
  const sources = sourcesOf(application);
  const [only] = sources.length === 1 ? sources : [];
  const relative = only?.path === undefined ? [] : [posix.relative(`/${joinPath('', only.path)}`, item) || '.'];
  const { source, sources: listed } = fieldsOf(fieldsOf(template).spec);
  const templated = mapsOf(listed ?? source).flatMap((written, index) => {
    const filled = pathsIn(sources[index]);
    return pathsIn(written).flatMap((text, at) =>
      text.includes('{{') && joinPath('/', filled[at] ?? '') === item ? `/${text}` : [],
    );
  });
  return [...templated, item, ...relative];
}

/** What a source names from the repository's root: its directory, and value files in another source. */
function pathsIn(source: unknown): string[] {
  const { path, helm } = fieldsOf(source);
  const dir = textOf(path) ?? '';
  const fromRoot = (file: string): string => {
    if (/^(?:\$[^/]*)?\//.test(file)) return file.slice(file.indexOf('/') + 1);
    // A parameter may stand for several directories, so `..` cannot cancel it.
    const [up = ''] = dir.includes('{{') ? [] : (/^(?:\.\.\/)+/.exec(file) ?? []);
    return childOf(up ? joinPath(dir, up) : dir, file.slice(up.length));
  };
  return [dir, ...textsOf(fieldsOf(helm).valueFiles).map(fromRoot)];
}
