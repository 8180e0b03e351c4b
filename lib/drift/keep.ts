// The three-way rule. A field that Git changed takes Git's value, and every other edit stays. Argo CD leaves a field as
// it is live if an ignore rule names it and the sync respects such rules, so this says which fields to name.
import type { ManagedResource, Resource } from '../argocd/api.js';
import type { Application, IgnoreRule } from '../argocd/application.js';
import { respectsIgnoreRules } from '../argocd/ignore-rules.js';
import { isSameValue, mapsOf, textOf } from '../common/values.js';
import { contentOf, differences, type Edit, editsOn, isSecret, lastApplied, type Render } from './edits.js';
import { areEqual, type Item, managersOf, type Path, pathText, valueAt, wholeAround } from './fields.js';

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

const lost = (cause: string): Fate => ({ fate: 'lost', cause });

export function judgeEdits(ways: ThreeWays): JudgedEdit[] {
  const { app, deployed, target, resources } = ways;
  const judged = resources.flatMap((resource) => {
    const before = deployed.map((render) => render(resource));
    return editsOn(resource, before[0]).map((edit) => ({ ...edit, ...fateOf(app, edit, before, target(resource)) }));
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

function fateOf(app: Application, edit: Edit, before: (Resource | undefined)[], target: Resource | undefined): Fate {
  const { resource, path, live, deployed } = edit;
  if (!target) {
    if (!resource.live) return { fate: 'adopted' };
    if (!app.spec.syncPolicy?.automated?.prune || hasOption(app, resource.live, 'Prune=false')) return { fate: 'kept' };
    return before.some(Boolean) ? { fate: 'overwritten' } : lost('a sync prunes what Git does not have');
  }
  if (path.length === 0) {
    const isAgreed = !resource.live && before.every(Boolean);
    return isAgreed ? lost('a sync creates a deleted resource again') : { fate: 'overwritten' };
  }

  const isMasked = isSecret(resource) && path[0] === 'data';
  const wanted = valueAt(isMasked ? resource.target : target, path);
  if (!isMasked && areEqual(path, wanted, live)) return { fate: 'adopted' };
  const changes = (field: Path): boolean =>
    before.some((one) => !isSameValue(valueAt(one, field), valueAt(target, field)));
  const removes = (field: Path): boolean => changes(field) && valueAt(target, field) === undefined;
  if (path.some((_, at) => removes(path.slice(0, at + 1)))) return { fate: 'overwritten' };
  if (changes(path)) return whenBothChanged(edit, wanted);

  if (hasOption(app, target, 'Replace=true')) return lost('the resource is synced with Replace=true');
  const sent = valueAt(lastApplied(resource), path);
  if (isMasked && deployed !== undefined && live !== undefined && (wanted === undefined || sent !== wanted))
    return lost("Argo CD hides whether Git has changed that Secret's value");
  const whole = wholeAround(resource, path);
  if (whole) {
    return changes(whole) ? takenWhole(whole) : { fate: 'kept', field: whole };
  }
  if (deployed === undefined && sent === undefined) return { fate: 'kept' };
  // Argo CD takes the order of a list from the live one, once it keeps anything in it.
  const reordered = path.findIndex((step, at) => typeof step === 'object' && isReordered(path.slice(0, at), step));
  if (reordered >= 0) return lost(`Git reorders ${pathText(path.slice(0, reordered))}`);
  return { fate: 'kept', field: path };

  function isReordered(list: Path, { key }: Item): boolean {
    const [now, then] = [resource.live, target].map((one) => mapsOf(valueAt(one, list)).map((item) => item[key]));
    const order = (one: unknown[] = [], other: unknown[] = []): unknown[] => one.filter((name) => other.includes(name));
    return changes(list) && !isSameValue(order(now, then), order(then, now));
  }
}

function takenWhole(field: Path): Fate {
  return lost(`Git changes ${pathText(field)} too, which Argo CD keeps or replaces whole`);
}

/** Git's value wins only where it takes the place of the whole edit. */
function whenBothChanged({ resource, path, live, deployed }: Edit, wanted: unknown): Fate {
  if (Array.isArray(wanted)) return takenWhole(path);
  if (live !== undefined || typeof deployed !== 'object') return { fate: 'overwritten' };
  const last = path.at(-1);
  const key = typeof last === 'object' ? { [last.key]: last.value } : {};
  // Git changes a part of what was removed, and the rest would come back with that.
  const unchanged = differences(resource, key, wanted, path)
    .map((field) => field.slice(path.length))
    .filter((field) => isSameValue(valueAt(deployed, field), valueAt(wanted, field)));
  return unchanged[0] ? lost('Git changes a part of it') : { fate: 'overwritten' };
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
    for (const path of [field, ...twin]) own.set(pathText(path), path);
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
