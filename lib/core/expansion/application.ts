import { RESOURCES_FINALIZER } from '../argocd/annotations.js';
import type { Fields } from '../inputs/fields.js';
import { LABEL_KEY, LABEL_VALUE, OBJECT_NAME } from '../kubernetes/names.js';
import { decodeStruct } from './decode.js';
import type { Generating } from './git-parameters.js';
import { quoted, within } from './not-expandable.js';
import { APPLICATION } from './shapes.js';
import { patched } from './template-patch.js';
import { type Dict, dictAt, isEmpty, textAt, toPlain } from './value.js';

const API_VERSION = 'argoproj.io/v1alpha1';
const ANNOTATION_BYTES = 256 * 1024;

/** Flags that do not keep `kustomize` in a source on their own. */
const KUSTOMIZE_MODIFIERS = /^(?:forceCommon|commonAnnotationsEnvsubst|label)/;

/** A generator's own template, with the set's wherever it is empty. So `prune: false` does not override `true`. */
export function layered(own: Dict, base: Dict): Dict {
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
  if (!isRendered) budget.spendOn(template);
  const application = decodeStruct(
    isRendered ? renderer.dict(template, parameters) : template,
    APPLICATION,
    'template',
  );
  const metadata = dictAt(application, 'metadata');
  if (isRendered && !metadata.has('finalizers') && !dictAt(spec, 'syncPolicy').has('preserveResourcesOnDeletion')) {
    metadata.set('finalizers', [RESOURCES_FINALIZER]);
  }
  if (!spec.has('templatePatch')) return application;
  return within(
    () => 'templatePatch',
    () => patched(application, renderer.text(textAt(spec, 'templatePatch'), parameters), budget),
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
    if (!LABEL_KEY.test(key) || !LABEL_VALUE.test(String(value))) {
      return `has the label ${quoted(`${key}=${value}`)}, which Kubernetes does not allow`;
    }
  }
  let bytes = 0;
  for (const [key, value] of dictAt(metadata, 'annotations')) {
    if (!LABEL_KEY.test(key.toLowerCase()))
      return `has the annotation key ${quoted(key)}, which Kubernetes does not allow`;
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
