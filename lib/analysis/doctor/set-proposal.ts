import { posix } from 'node:path';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, annotation, sourcesOf } from '../../argocd/application.js';
import { memoize } from '../../common/collections.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf, mapsOf, nodesOf, textOf, textsOf } from '../../common/values.js';
import { configOf } from '../../gate/config.js';
import { childOf, joinPath } from '../../watch/inputs/repo-path.js';
import type { FleetSet } from '../fleet/sets.js';
import type { Examiner } from './examine.js';
import { itemsOf } from './path-items.js';
import { type Examined, isAboutPaths } from './sets.js';

/** A generated Application, and the paths annotation that is right for it. */
export interface Proposed {
  application: Application;
  annotation: string;
}

/** One annotation for the template that gives each Application exactly its own, if there is one. */
function sharedAnnotation(set: unknown, members: Proposed[]): string | undefined {
  const template = soleTemplate(set);
  const spelt = members.map(({ application, annotation }) =>
    itemsOf(annotation).map((item) => spellings(item, application, template)),
  );
  const common = spelt.reduce(
    (shared, items) => new Set(items.flat().filter((way) => shared.has(way))),
    new Set(spelt[0]?.flat()),
  );
  const chosen = spelt.map((items) => items.map((ways) => ways.find((way) => common.has(way))));
  if (chosen.length === 0 || chosen.flat().includes(undefined)) return undefined;
  return [...new Set(chosen.flat())].join(';');
}

/** The set's template, unless a `templatePatch` or a generator's own template may override it. */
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

export interface Member extends Examined {
  /** Absent if it is malformed. */
  application?: Application;
}

/** The paths for the template of each set that has a finding about them. */
export async function annotationsFor(
  examined: Member[],
  examine: Examiner,
  settings: Settings,
): Promise<Map<FleetSet, string | undefined>> {
  const annotations = new Map<FleetSet, string | undefined>();
  const bySet = new Map<FleetSet, Member[]>();
  for (const one of examined) if (one.set) memoize(bySet, one.set, (): Member[] => []).push(one);
  for (const [set, members] of bySet) {
    if (!members.some(({ findings = [] }) => findings.some(isAboutPaths))) continue;
    annotations.set(set, await annotationFor(set.object, members, examine, settings));
  }
  return annotations;
}

/** The paths must suit all the set's Applications, including those without a finding. */
async function annotationFor(
  set: unknown,
  members: Member[],
  examine: Examiner,
  settings: Settings,
): Promise<string | undefined> {
  const proposed: Proposed[] = [];
  for (const { application, findings = [] } of members) {
    const config = application && configOf(application, settings);
    if (!application || !config?.sources.some(Boolean) || config.mode === 'off' || config.renderSpec) continue;
    const own =
      findings.find(isAboutPaths)?.annotation ??
      (await examine(withoutPaths(application))).find(isAboutPaths)?.annotation ??
      annotation(application, ANNOTATIONS.paths);
    if (!own?.trim()) return undefined;
    proposed.push({ application, annotation: own });
  }
  return sharedAnnotation(set, proposed);
}

function withoutPaths(application: Application): Application {
  const { [ANNOTATIONS.paths]: _, ...annotations } = application.metadata.annotations ?? {};
  return { ...application, metadata: { ...application.metadata, annotations } };
}
