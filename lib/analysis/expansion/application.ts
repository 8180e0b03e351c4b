import { RESOURCES_FINALIZER } from '../../argocd/annotations.js';
import { LABEL_KEY, LABEL_VALUE, OBJECT_NAME } from '../../common/selector.js';
import type { Fields } from '../../common/values.js';
import type { Budget } from './budget.js';
import { invalid, unsupported, within } from './errors.js';
import type { Generating } from './git-generator.js';
import { trimSpace } from './go-template/strings.js';
import { fromParsed, parseGoYaml } from './go-yaml.js';
import { named } from './places.js';
import { APPLICATION, decodeStruct, dictOf } from './shapes.js';
import { type Dict, dictAt, isEmpty, textAt, toPlain, type Value } from './value.js';

const API_VERSION = 'argoproj.io/v1alpha1';
const ANNOTATION_BYTES = 256 * 1024;

/** Flags that do not keep `kustomize` in a source on their own. */
const KUSTOMIZE_MODIFIERS = /^(?:forceCommon|commonAnnotationsEnvsubst|label)/;

/** A generator's own template, with the set's wherever it is empty. So `prune: false` does not override `true`. */
export function templateOf(own: Dict, base: Dict, budget: Budget): Dict {
  budget.spendOn(base, 2);
  return decodeStruct(layered(own, base), APPLICATION, 'template');
}

function layered(own: Dict, base: Dict): Dict {
  const result = new Map(own);
  for (const [key, value] of base) {
    const present = own.get(key);
    if (present instanceof Map && value instanceof Map) {
      if (key !== 'valuesObject') result.set(key, layered(present, value));
    } else if (isEmpty(present)) {
      result.set(key, value);
    }
  }
  return result;
}

export function renderApplication(template: Dict, parameters: Dict, spec: Dict, generating: Generating): Dict {
  const { renderer, budget } = generating;
  // With no parameters at all, the controller takes the template as it is, and adds no finalizer.
  const isRendered = parameters.size > 0;
  if (!isRendered) budget.spendOn(template, 4);
  const application = decodeStruct(
    isRendered ? renderer.dict(template, parameters, () => 'template') : template,
    APPLICATION,
    'template',
  );
  const metadata = dictAt(application, 'metadata');
  if (isRendered && !metadata.has('finalizers') && !dictAt(spec, 'syncPolicy').has('preserveResourcesOnDeletion')) {
    metadata.set('finalizers', [RESOURCES_FINALIZER]);
  }
  if (!spec.has('templatePatch')) return application;
  const patch = renderer.text(textAt(spec, 'templatePatch'), parameters, () => 'templatePatch');
  return within(
    () => 'the rendered templatePatch',
    () => patched(application, patch, budget),
  );
}

/** Why the controller or the API server would refuse this one Application, as far as that shows without a cluster. */
export function faultOf(application: Dict): string | undefined {
  const [metadata, spec] = [dictAt(application, 'metadata'), dictAt(application, 'spec')];
  const [name, destination] = [textAt(metadata, 'name'), dictAt(spec, 'destination')];
  if (!OBJECT_NAME.test(name)) return 'has a name that Kubernetes does not allow';
  if (textAt(spec, 'project') === '') return 'has no project';
  if (destination.has('server') === destination.has('name')) return "needs either a destination's server or its name";
  for (const [key, value] of dictAt(metadata, 'labels')) {
    if (!LABEL_KEY.test(key)) return 'has a key in metadata.labels that Kubernetes does not allow';
    if (!LABEL_VALUE.test(String(value))) return `has a value for the label "${key}" that Kubernetes does not allow`;
  }
  let bytes = 0;
  for (const [key, value] of dictAt(metadata, 'annotations')) {
    if (!LABEL_KEY.test(key.toLowerCase())) return 'has a key in metadata.annotations that Kubernetes does not allow';
    bytes += Buffer.byteLength(key + value);
  }
  return bytes > ANNOTATION_BYTES ? 'has over 256 KiB of annotations' : undefined;
}

/** The object that the controller creates. `set` is the set's metadata. */
export function manifestOf(application: Dict, set: Fields): Fields {
  const spec = dictAt(application, 'spec');
  dropEmpty(spec, 'syncPolicy');
  // The controller tidies `source`, but none of `sources`.
  if (!spec.has('sources')) {
    const source = dictAt(spec, 'source');
    dropEmpty(source, 'helm');
    dropEmpty(source, 'directory');
    if ([...dictAt(source, 'kustomize').keys()].every((key) => KUSTOMIZE_MODIFIERS.test(key)))
      source.delete('kustomize');
  }
  const owner = {
    apiVersion: API_VERSION,
    kind: 'ApplicationSet',
    name: set.name,
    ...(typeof set.uid === 'string' && { uid: set.uid }),
    controller: true,
    blockOwnerDeletion: true,
  };
  return {
    apiVersion: API_VERSION,
    kind: 'Application',
    metadata: { ...toPlain(dictAt(application, 'metadata')), namespace: set.namespace, ownerReferences: [owner] },
    spec: toPlain(spec),
  };
}

function dropEmpty(dict: Dict, key: string): void {
  if (isEmpty(dict.get(key))) dict.delete(key);
}

/** Applies a rendered `templatePatch`, which is a strategic merge patch. It cannot change the project. */
function patched(application: Dict, text: string, budget: Budget): Dict {
  const patch = dictOf(parse(text, budget), 'the patch');
  if (patch.has('operation')) unsupported('the field "operation"');
  budget.spendOn(application, 2);
  budget.spendOn(patch, 4);
  // The controller checks the patch's types before it merges.
  decodeStruct(patch, APPLICATION, 'patch');
  const result = decodeStruct(merged(application, patch, ''), APPLICATION, 'patch');
  dictAt(result, 'spec').set('project', textAt(dictAt(application, 'spec'), 'project'));
  return result;
}

function parse(text: string, budget: Budget): Value {
  if (!trimSpace(text).startsWith('{')) return parseGoYaml(text, budget);
  try {
    return fromParsed(JSON.parse(text), budget);
  } catch (error) {
    if (error instanceof SyntaxError) invalid('what starts with "{" must be JSON');
    throw error;
  }
}

function merged(present: Dict, patch: Dict, place: string): Dict {
  const result = new Map(present);
  for (const [key, value] of patch) {
    refuseDirective(key);
    const old = present.get(key);
    const [areMaps, areLists] = [
      old instanceof Map && value instanceof Map,
      Array.isArray(old) && Array.isArray(value),
    ];
    // The controller asks the Go type how to merge each map and list, and `valuesObject` has no such fields.
    if ((areMaps || areLists) && place.endsWith('.valuesObject')) {
      invalid(`the template and the patch both have ${named(key)} in valuesObject, which the controller cannot merge`);
    }
    if (value === null) result.delete(key);
    else if (areMaps) result.set(key, merged(old as Dict, value as Dict, `${place}.${key}`));
    else if (areLists && place === '.metadata') result.set(key, union(old as Value[], value as Value[]));
    else result.set(key, taken(value, areLists));
  }
  return result;
}

/** Nulls survive only in a list that replaces another. */
function taken(value: Value, keepsNulls: boolean): Value {
  if (Array.isArray(value)) return value.map((item) => taken(item, keepsNulls));
  if (!(value instanceof Map)) return value;
  for (const key of value.keys()) refuseDirective(key);
  const kept = [...value].filter(([, item]) => keepsNulls || item !== null);
  return new Map(kept.map(([key, item]) => [key, taken(item, keepsNulls)]));
}

function refuseDirective(key: string): void {
  const [directive] = /^\$(?:patch$|retainKeys$|setElementOrder|deleteFromPrimitiveList)/.exec(key) ?? [];
  if (directive) unsupported(`the directive "${directive}"`);
}

/** Finalizers are the one list that is merged. An existing one comes first only if it already preceded the patch's. */
function union(present: Value[], patch: Value[]): Value[] {
  const added = new Set(patch);
  const places = new Map(present.map((item, index) => [item, index]));
  const result = new Set<Value>();
  let next = 0;
  for (const item of added) {
    for (; next < (places.get(item) ?? 0); next++) if (!added.has(present[next])) result.add(present[next]);
    result.add(item);
  }
  return [...new Set([...result, ...present])];
}
