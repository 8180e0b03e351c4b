import { patchText } from '../../lib/cli/output/patch.js';
import { editsOn, groupOf, renderOf } from '../../lib/drift/edits.js';

export const EDITED_AT = '2030-01-01T10:00:00Z';

/** A manifest, and the resource as it is live. Either may be absent. */
export type Pair = [deployed: object | undefined, live: object | undefined];

export const manifest = (apiVersion: string, kind: string, name: string, { metadata = {}, ...rest } = {}) => ({
  ...{ apiVersion, kind, metadata: { name, ...metadata } },
  ...rest,
});

export function edited(deployed: object, edit: (live) => unknown): Pair {
  const live = structuredClone(deployed);
  edit(live);
  return [deployed, live];
}

/** As Argo CD's API gives it, with one manager for all that is live unless it names its own. */
export function managed([deployed, live]: Pair, manager = 'kubectl-edit') {
  const { kind, metadata } = live ?? deployed;
  const fieldsV1 = Object.fromEntries(Object.keys({ ...deployed, ...live }).map((key) => [`f:${key}`, {}]));
  const managedFields = [{ manager, time: EDITED_AT, fieldsV1 }];
  return {
    ...{ group: groupOf(live ?? deployed), kind, namespace: metadata.namespace ?? 'shop', name: metadata.name },
    ...{ target: deployed, live: live && { ...live, metadata: { managedFields, namespace: 'shop', ...metadata } } },
  };
}

export function patchOf(...pairs: Pair[]): string {
  const deployed = renderOf(
    pairs.flatMap(([one]) => one ?? []),
    'shop',
  );
  const edits = pairs.flatMap((pair) => editsOn(managed(pair), pair[0])).filter(({ isByHand }) => isByHand);
  return patchText([{ app: 'argocd/cart', edits, warnings: [], deployed }]);
}
