import { mergePatch } from '../../common/merge-patch.js';
import { parseSelector, selects } from '../../common/selector.js';
import { type Fields, fieldsOf, isPlainObject, mapsOf, nodesOf, textOf } from '../../common/values.js';
import type { Referrer } from './gaps.js';
import { DEEPEST_FIELD, text } from './go-struct.js';
import { applyOperation, valueAt, withValueAt } from './json-patch.js';
import type { Kustomization, Patch, Replacement, Selector } from './kustomization.js';

// What kustomize's patches and replacements do to a plugin's configuration. No function changes its arguments.

export interface Config {
  object: Fields;
  /** The object under its earlier names, by which it can still be selected. */
  formerly: Fields[];
  /** Where it was first written. */
  by: Referrer;
}

/** An edit whose effect is not worked out here. The message names it. */
export class Unforeseen extends Error {}

/** `content` is a JSON patch or a strategic merge patch. */
export function applyPatch(configs: Config[], content: Fields | unknown[], { target, options }: Patch): Config[] {
  if (Array.isArray(content)) {
    return edit(configs, isSelectedBy(target ?? {}), (object) => mapsOf(content).reduce(applyOperation, object));
  }
  const isTarget = isSelectedBy(target ?? idOf(content));
  if (content.$patch === 'delete') return configs.filter((config) => !isTarget(config));
  if (nodesOf(content).some((node) => isPlainObject(node) && '$patch' in node)) {
    throw new Unforeseen('a $patch directive');
  }
  // No schema gives these objects' lists a merge key, so a strategic merge is a plain one.
  return edit(configs, isTarget, (object) => {
    const { name, namespace } = fieldsOf(object.metadata);
    const merged = fieldsOf(mergePatch(object, content, DEEPEST_FIELD));
    const metadata = { ...fieldsOf(merged.metadata), namespace, ...(!options?.allowNameChange && { name }) };
    return { ...merged, apiVersion: object.apiVersion, kind: object.kind, metadata };
  });
}

export function applyReplacement(configs: Config[], { source, sourceValue, targets = [] }: Replacement): Config[] {
  const holder = source && configs.find(isSelectedBy(source));
  const whole = holder ? valueAt(holder.object, keysOf(source.fieldPath ?? 'metadata.name')) : sourceValue;
  const { delimiter, index = 0 } = source?.options ?? {};
  const value = delimiter ? text(whole)?.split(delimiter)[index] : whole;
  if (value === undefined) throw new Unforeseen('a replacement whose source was not found');

  return targets.reduce((edited, { select = {}, reject = [], fieldPaths = ['metadata.name'], options }) => {
    const isTarget = (config: Config): boolean =>
      isSelectedBy(select)(config) && !reject.some((one) => isSelectedBy(one)(config));
    const replace = (object: unknown, keys: string[]): unknown =>
      withValueAt(object, keys, options?.delimiter ? spliced(valueAt(object, keys), value, options) : value);
    return edit(edited, isTarget, (object) => fieldPaths.map(keysOf).reduce(replace, object));
  }, configs);
}

/** An index before the first part adds a prefix, and one after the last a suffix. */
function spliced(present: unknown, value: unknown, { delimiter = '', index = 0 }): string {
  const parts = (text(present) ?? '').split(delimiter);
  return parts.toSpliced(Math.max(index, 0), index < 0 ? 0 : 1, text(value) ?? '').join(delimiter);
}

/** A key that holds dots is in brackets, or has them escaped. */
function keysOf(fieldPath: string): string[] {
  if (/[=*]/.test(fieldPath)) throw new Unforeseen(`the field path ${fieldPath}`);
  return (fieldPath.match(/\[[^\]]*\]|(?:\\\.|[^.])+/g) ?? []).map((key) => key.replace(/^\[|\]$|\\/g, ''));
}

/** The names, labels and annotations that a kustomization gives to all its objects, and that later edits select by. */
export function withMetadata(config: Config, kustomization: Kustomization): Config {
  const { namespace, namePrefix = '', nameSuffix = '', labels = [], commonLabels, commonAnnotations } = kustomization;
  const metadata = {
    name: `${namePrefix}${idOf(config.object).name}${nameSuffix}`,
    namespace,
    labels: Object.assign({}, ...labels.map(({ pairs }) => pairs), commonLabels),
    annotations: commonAnnotations,
  };
  return changed(config, mergePatch(config.object, { metadata }, DEEPEST_FIELD));
}

function edit(configs: Config[], isTarget: (config: Config) => boolean, change: (object: Fields) => unknown): Config[] {
  return configs.map((config) => (isTarget(config) ? changed(config, change(config.object)) : config));
}

function changed(config: Config, object: unknown): Config {
  return { ...config, object: fieldsOf(object), formerly: [...config.formerly, config.object] };
}

const ID_PARTS = ['group', 'version', 'kind', 'name', 'namespace'] as const;

function idOf({ apiVersion, kind, metadata }: Fields): Record<(typeof ID_PARTS)[number], string> {
  const [version = '', group = ''] = (textOf(apiVersion) ?? '').split('/').reverse();
  const { name, namespace } = fieldsOf(metadata);
  return { group, version, kind: text(kind) ?? '', name: text(name) ?? '', namespace: text(namespace) ?? 'default' };
}

function isSelectedBy(selector: Selector): (config: Config) => boolean {
  return ({ object, formerly }) => {
    const { labels, annotations } = fieldsOf(object.metadata);
    return (
      [object, ...formerly].map(idOf).some((id) => ID_PARTS.every((part) => matches(selector[part], id[part]))) &&
      hasPairs(selector.labelSelector, labels) &&
      hasPairs(selector.annotationSelector, annotations)
    );
  };
}

/** Go's expressions run in linear time and JavaScript's do not, so only plain ones are tried. */
function matches(expression: string | undefined, value: string): boolean {
  if (!expression || expression === value) return true;
  const isPlain = !/\)[*+{]|\(\?|\[:|\\[a-zA-Z](?<![dws])/.test(expression) && expression.split(/[*+?{(]/).length <= 4;
  try {
    if (isPlain) return new RegExp(`^(?:${expression})$`).test(value.slice(0, 253));
  } catch {
    // Go may take what JavaScript does not.
  }
  throw new Unforeseen(`the selector ${expression}`);
}

function hasPairs(written: string | undefined, pairs: unknown): boolean {
  const parsed = parseSelector(written ?? '');
  if ('error' in parsed) throw new Unforeseen(`the selector ${written}`);
  const texts = Object.entries(fieldsOf(pairs)).map(([key, value]) => [key, String(value)]);
  return selects(parsed.selector, Object.fromEntries(texts));
}
