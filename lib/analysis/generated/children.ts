// What an edit of Applications' own manifests does to them.

import { memoize } from '../../common/collections.js';
import { type Fields, fieldsOf, isSameValue, mapsOf, objectName } from '../../common/values.js';
import type { Fleet } from '../fleet/fleet.js';
import { type Generated, type Generation, setChange } from './set-change.js';

/** An Application's manifest in a file that changes. */
export interface Manifest {
  object: Fields;
  file: string;
  /** Who applies it, such as `its parent root`. */
  maker: string;
  /** `namespace/name`, if that is an Application. */
  parent?: string;
  /** A kustomization may alter it on its way to the cluster. */
  isAltered?: boolean;
  /** A file that does not change has the same name in it, so the Application neither comes nor goes. */
  isRepeated?: boolean;
}

export interface Manifests {
  base: Manifest[];
  head: Manifest[];
  /** Those whose patches differ. */
  amended: Manifest[];
}

export function manifestChanges(fleet: Fleet, manifests: Manifests): Generation[] {
  const given = new Map(fleet.apps.map(({ app, application }) => [app, application]));
  const byName = new Map<string, Manifests>();
  for (const side of ['base', 'head', 'amended'] as const) {
    for (const manifest of manifests[side].filter(({ object }) => fleet.serves(object))) {
      const versions = memoize(byName, objectName(manifest.object), () => ({ base: [], head: [], amended: [] }));
      (versions as Manifests)[side].push(manifest);
    }
  }
  return [...byName].flatMap(([app, versions]) => {
    const { manifest, generated } = changeOf(app, versions) ?? {};
    if (!manifest || !generated?.change) return [];
    // Where a manifest is not the whole truth, the fleet's own Application says better what it watches.
    const isWhole = !manifest.isAltered && hasSource(manifest.object) && versions.amended.length === 0;
    const own = isWhole ? undefined : given.get(app);
    const sides = own && { base: generated.base && own, head: generated.head && own };
    return { parent: manifest.parent, applications: [{ ...generated, ...sides }], broken: false, warnings: [] };
  });
}

function changeOf(app: string, versions: Manifests): { manifest: Manifest; generated?: Generated } | undefined {
  const [was, is] = [firstNotIn(versions.base, versions.head), firstNotIn(versions.head, versions.base)];
  const manifest = is ?? was ?? versions.amended[0];
  if (!manifest) return undefined;
  const { maker, object } = manifest;
  const sideOf = (one?: Manifest) => ({ applications: one ? [one.object] : [], notExpanded: [] });
  const [generated] = setChange({
    maker,
    base: sideOf(was),
    head: sideOf(is),
    changed: [],
    standIns: false,
  }).applications;
  const isAlone = versions.amended.length === 0 && versions.base.length + versions.head.length === 1;
  if (generated?.change === 'changed' || (isAlone && hasSource(object) && !manifest.isRepeated))
    return { manifest, generated };
  // It has only moved to another file.
  if (was && is && versions.amended.length === 0) return undefined;
  const reason = `${maker} would change it through ${manifest.file}`;
  return { manifest, generated: { app, base: object, head: object, change: 'changed', reason, editsSources: true } };
}

/** A repository for several clusters repeats names. */
function firstNotIn(manifests: Manifest[], others: Manifest[]): Manifest | undefined {
  const byFile = new Map(others.map((one) => [`${one.maker} ${one.file}`, one.object]));
  return manifests.find(({ maker, file, object }) => !isSameValue(object, byFile.get(`${maker} ${file}`)));
}

/** A patch looks like a manifest, and mostly lacks this. */
function hasSource({ spec }: Fields): boolean {
  const { source, sources, sourceHydrator } = fieldsOf(spec);
  return mapsOf([source, sources, fieldsOf(sourceHydrator).drySource].flat()).some(({ repoURL }) => repoURL);
}
