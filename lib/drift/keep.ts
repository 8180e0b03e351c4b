// The three-way rule. A field that Git changed takes Git's value, and every other edit stays. Argo CD leaves a field as
// it is live if an ignore rule names it and the sync respects such rules, so this says which fields to name.
import type { ManagedResource, Resource } from '../argocd/api.js';
import type { Application, IgnoreRule } from '../argocd/application.js';
import { respectsIgnoreRules } from '../argocd/ignore-rules.js';
import { fieldsOf, isSameValue, mapsOf, textOf } from '../common/values.js';
import {
  contentOf,
  differences,
  type Edit,
  editsOn,
  isSecret,
  lastApplied,
  type Render,
  recordsToKeep,
} from './edits.js';
import {
  isArgoCdsAlone,
  isOpenMap,
  managersOf,
  mergeKey,
  type Path,
  partsAround,
  pathText,
  valueAt,
  wholeAround,
} from './fields.js';

export type Fate =
  /** `field` is what a rule must name. An apply leaves most additions alone without one. */
  | { fate: 'kept'; field?: Path }
  /** Git changes the same field. */
  | { fate: 'overwritten' }
  /** Git now says what is live. */
  | { fate: 'adopted' }
  /** A sync would undo it although Git has not changed it. `cause` completes "it cannot be kept, as". */
  | { fate: 'lost'; cause: string };

export type JudgedEdit = Edit & Fate;

export interface ThreeWays {
  app: Application;
  /** What runs. After a sync that failed, any field may be as in either of two renders; the first is the later. */
  deployed: Render[];
  target: Render;
  resources: ManagedResource[];
}

/** One resource in each of the three ways. */
interface Versions {
  resource: ManagedResource;
  before: (Resource | undefined)[];
  target: Resource;
  /** What a client-side apply takes to be Git's last version. */
  sent: unknown;
  isReplaced: boolean;
  isServerSide: boolean;
  changes(part: Path): boolean;
  reorders(list: Path): boolean;
}

const OVERWRITTEN: Fate = { fate: 'overwritten' };
const lost = (cause: string): Fate => ({ fate: 'lost', cause });
const takenWhole = (part: Path): Fate =>
  lost(`Git changes ${pathText(part)} too, which Argo CD keeps or replaces whole`);

export function judgeEdits(ways: ThreeWays): JudgedEdit[] {
  const { app, deployed, target, resources } = ways;
  const judged = resources.flatMap((resource) => {
    const [before, wanted] = [deployed.map((render) => render(resource)), target(resource)];
    const versions = wanted && versionsOf(app, resource, before, wanted);
    return (
      editsOn(resource, before.find(Boolean))
        // What a failed sync did not get to add has not been removed.
        .filter(({ path, live }) => live !== undefined || before.every((one) => valueAt(one, path) !== undefined))
        .map((edit) => ({ ...edit, ...(versions ? fateOf(edit, versions) : whenGitLacksResource(app, edit)) }))
    );
  });
  const cause = judged.some(needsRule) ? resources.map((one) => harmTo(one, ways)).find(Boolean) : undefined;
  return cause ? judged.map((edit) => (needsRule(edit) ? { ...edit, ...lost(cause) } : edit)) : judged;
}

function needsRule(edit: JudgedEdit): edit is JudgedEdit & { field: Path } {
  return edit.fate === 'kept' && edit.field !== undefined;
}

function hasOption(app: Application, manifest: Resource | undefined, option: string): boolean {
  const own = textOf(valueAt(manifest, ['metadata', 'annotations', 'argocd.argoproj.io/sync-options']));
  return [...(app.spec.syncPolicy?.syncOptions ?? []), ...(own?.split(',') ?? [])].some((one) => one.trim() === option);
}

/** Many edits can lie in one large part, which is then compared once. */
function once(ask: (part: Path) => boolean): (part: Path) => boolean {
  const answers = new Map<string, boolean>();
  return (part) => {
    const key = JSON.stringify(part);
    if (!answers.has(key)) answers.set(key, ask(part));
    return answers.get(key) === true;
  };
}

function versionsOf(
  app: Application,
  resource: ManagedResource,
  before: Versions['before'],
  target: Resource,
): Versions {
  return {
    resource,
    before,
    target: contentOf(target),
    sent: lastApplied(resource),
    isReplaced: [target, resource.live].some((one) => hasOption(app, one, 'Replace=true')),
    isServerSide: hasOption(app, target, 'ServerSideApply=true') && !hasOption(app, target, 'ServerSideApply=false'),
    changes: once((part) => before.some((one) => !isSameValue(valueAt(one, part), valueAt(target, part)))),
    reorders: once((list) => {
      const namesIn = (one: unknown): unknown[] =>
        mapsOf(valueAt(one, list)).map((item) => item[mergeKey(resource, list) ?? '']);
      const [now, wanted] = [namesIn(resource.live), namesIn(target)];
      const isNew = before.some((one) => !isSameValue(namesIn(one), wanted));
      return isNew && !isSameValue(sharedWith(now, wanted), sharedWith(wanted, now));
    }),
  };
}

function sharedWith(names: unknown[], others: unknown[]): unknown[] {
  const known = new Set(others);
  return names.filter((name) => known.has(name));
}

function whenGitLacksResource(app: Application, { resource, path }: Edit): Fate {
  if (!resource.live) return { fate: 'adopted' };
  if (!app.spec.syncPolicy?.automated?.prune || hasOption(app, resource.live, 'Prune=false')) return { fate: 'kept' };
  return path.length > 0 ? OVERWRITTEN : lost('a sync prunes what Git does not have');
}

function fateOf(edit: Edit, versions: Versions): Fate {
  const { resource, path, live, deployed } = edit;
  const { before, target } = versions;
  if (path.length === 0) return live ? OVERWRITTEN : lost('a sync creates a deleted resource again');

  const isMasked = isSecret(resource) && path[0] === 'data';
  const wanted = valueAt(isMasked ? resource.target : target, path);
  // Git may empty a list or an open map, and mean nothing by that for what a person has added to it.
  const dropped = partsAround(path)
    .filter((part) => part.length === path.length || !(isOpenMap(part) || typeof path[part.length] === 'object'))
    .find((part) => valueAt(target, part) === undefined && before.some((one) => valueAt(one, part) !== undefined));
  if (dropped)
    return valueAt(resource.live, dropped) === undefined ? { fate: 'adopted' } : whenGitDrops(dropped, versions);
  if (!isMasked && differences(resource, wanted, live, path).length === 0) return { fate: 'adopted' };
  if (versions.changes(path)) return whenBothChanged(edit, wanted);
  if (isMasked && deployed !== undefined && (wanted === undefined || valueAt(versions.sent, path) !== wanted))
    return lost("Argo CD hides whether Git has changed that Secret's value");
  return whenOnlyEdited(edit, versions);
}

/** An apply removes only what it takes to be its own. */
function whenGitDrops(part: Path, { resource, sent, isReplaced, isServerSide }: Versions): Fate {
  const isRemoved = isServerSide ? isArgoCdsAlone(resource.live, part) : valueAt(sent, part) !== undefined;
  return isReplaced || isRemoved
    ? OVERWRITTEN
    : lost(`Git removes ${pathText(part)}, which a sync cannot do while it is edited`);
}

/** Git's value wins only where it takes the place of the whole edit. */
function whenBothChanged({ resource, path, live, deployed }: Edit, wanted: unknown): Fate {
  if (Array.isArray(wanted)) return takenWhole(path);
  // Both have added this item, and an apply would mix the two.
  const isMixed = (field: Path): boolean =>
    valueAt(wanted, field.slice(path.length)) === undefined && wholeAround(resource, field) !== undefined;
  if (differences(resource, wanted, live, path).some(isMixed)) return takenWhole(path);
  if (live !== undefined || typeof deployed !== 'object') return OVERWRITTEN;
  const last = path.at(-1);
  const key = typeof last === 'object' ? { [last.key]: last.value } : {};
  // Git changes a part of what was removed, and the rest would come back with that.
  const unchanged = differences(resource, key, wanted, path)
    .map((field) => field.slice(path.length))
    .filter((field) => isSameValue(valueAt(deployed, field), valueAt(wanted, field)));
  return unchanged[0] ? lost('Git changes a part of it') : OVERWRITTEN;
}

function whenOnlyEdited({ resource, path, live, deployed }: Edit, versions: Versions): Fate {
  if (versions.isReplaced) return lost('the resource is synced with Replace=true');
  const inner = wholeAround(resource, path);
  // Argo CD fails the whole sync if it has to merge items into a list that Git spells as null.
  const isNullList = (part: Path): boolean => typeof path[part.length] === 'object' && isNullIn(versions.target, part);
  const whole = partsAround(inner ?? path).find(isNullList) ?? inner;
  if (whole && versions.changes(whole)) return takenWhole(whole);
  if (!whole && deployed === undefined && isLeftAlone(path, versions)) return { fate: 'kept' };
  const field = whole && typeof path[whole.length] === 'object' ? whole : path;
  // Argo CD takes the order of a list from the live one, once it copies anything in it.
  const lists = partsAround(field).filter((part) => typeof field[part.length] === 'object');
  const reordered = live !== undefined && lists.find(versions.reorders);
  return reordered ? lost(`Git reorders ${pathText(reordered)}`) : { fate: 'kept', field };
}

/** An apply leaves an addition, unless it was sent before or lies in something that Git now drops or sets to null. */
function isLeftAlone(path: Path, { before, target, sent }: Versions): boolean {
  const part = partsAround(path).find((one) => valueAt(target, one) === undefined) ?? path;
  return (
    [sent, ...before].every((one) => valueAt(one, part) === undefined) &&
    !isNullIn(target, part) &&
    !isNullIn(sent, part)
  );
}

function isNullIn(manifest: unknown, part: Path): boolean {
  return fieldsOf(valueAt(manifest, part.slice(0, -1)))[String(part.at(-1))] === null;
}

/** A sync that respects ignore rules also respects those in Argo CD's own settings, for every resource. */
function harmTo(resource: ManagedResource, { app, deployed, target }: ThreeWays): string | undefined {
  const { kind, name, live, normalizedLive } = resource;
  if (!normalizedLive || !target(resource) || respectsIgnoreRules(app)) return undefined;
  const isIgnored = (path: Path): boolean =>
    valueAt(live, path) !== undefined && valueAt(normalizedLive, path) === undefined;
  // Argo CD would apply a copy of the status, and its next sync would delete the status as a field that Git has dropped.
  if (isIgnored(['status']) && managersOf(live, ['status']).some(({ subresource }) => !subresource))
    return `a sync that keeps it would damage the status of ${kind}/${name}`;

  // The Application's own rules are suspended for the sync.
  if (app.spec.ignoreDifferences?.some((rule) => rule.kind === kind || rule.kind === '*')) return undefined;
  const changed = differences(resource, contentOf(deployed[0]?.(resource)), contentOf(target(resource)));
  const hidden = changed.find(
    (path) => isIgnored(path) && !isSameValue(valueAt(live, path), valueAt(target(resource), path)),
  );
  return (
    hidden &&
    `a sync that keeps it would skip Git's change to ${kind}/${name} ${pathText(hidden)}, which argocd-cm ignores`
  );
}

/** One rule for each resource that has something to keep. */
export function rulesFor(edits: JudgedEdit[]): IgnoreRule[] {
  const fields = new Map<ManagedResource, Map<string, Path>>();
  for (const { resource, field } of edits.filter(needsRule)) {
    // The API server puts `stringData` over `data`.
    const twin = isSecret(resource) && field[0] === 'data' ? [['stringData', ...field.slice(1)]] : [];
    const own = fields.get(resource) ?? new Map<string, Path>();
    for (const path of [field, ...twin, ...recordsToKeep(resource)]) own.set(pathText(path), path);
    fields.set(resource, own);
  }
  return [...fields].map(([{ group, kind, namespace, name }, own]) => {
    const paths = [...own.values()];
    const hasItem = (path: Path): boolean => path.some((step) => typeof step === 'object');
    const jqPathExpressions = paths.filter(hasItem).map(asJq);
    return {
      ...{ ...(group && { group }), kind, ...(namespace && { namespace }), name },
      jsonPointers: paths.filter((path) => !hasItem(path)).map(asPointer),
      ...(jqPathExpressions[0] && { jqPathExpressions }),
    };
  });
}

function asPointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** A JSON string is a jq string with no interpolation, so a name cannot become code. */
function asJq(path: Path): string {
  const asFilter = (step: Path[number]): string =>
    typeof step === 'string'
      ? `.[${JSON.stringify(step)}]`
      : `.[]? | select(.${step.key} == ${JSON.stringify(step.value)})`;
  return path.map(asFilter).join(' | ');
}
