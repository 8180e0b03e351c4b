// An app of apps: which Applications are parents, and what a change does to their children.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, ownerOf, sourcesOf } from '../../argocd/application.js';
import { memoize } from '../../common/collections.js';
import { LimitError, UnreadError } from '../../common/errors.js';
import { firstFew } from '../../common/text.js';
import { isSameValue, metadataOf, objectName, textOf } from '../../common/values.js';
import { type AppConfig, configOf } from '../../gate/config.js';
import { isWithin, joinPath } from '../../watch/inputs/repo-path.js';
import type { Commits, Range } from '../affected/commits.js';
import type { Comparer, Difference } from '../affected/difference.js';
import { someOf } from '../doctor/finding.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import type { FleetSet } from '../fleet/sets.js';
import type { Manifest, Manifests } from './children.js';
import { type Child, childrenIn, type SourceAt, sourceChange } from './parent-source.js';
import type { SetVersions } from './versions.js';

/** A parent whose change pathgate cannot follow to its children. */
export interface Doubt extends Warning {
  app: string;
  /** Those that are known. */
  children: string[];
}

export const CHILDREN_UNKNOWN = 'children-unknown';

export interface ParentsChange extends Manifests {
  sets: SetVersions[];
  doubts: Doubt[];
}

export interface Parents {
  /** What the changed files of these Applications do to their children. `names` are the Applications that are known. */
  changeBy(apps: FleetApp[], names: ReadonlySet<string>): Promise<ParentsChange>;
  /** For an Application that is itself created, deleted or given other sources. */
  doubtAbout(app: FleetApp, side: keyof Range, cause: string): Promise<Doubt[]>;
}

interface Context {
  fleet: Fleet;
  commits: Commits;
  range: Range;
  comparer: Comparer;
  /** The most files that are searched for children, and again the most that are compared. */
  filesRead: number;
}

type Readable = FleetApp & { application: Application; config: AppConfig };

const NAMES_SHOWN = 5;
/** Expanding a set counts as reading this many. */
const FILES_A_SET = 10;
const CHILD_KIND = /\bkind\W{1,20}Application(?:Set)?\b/;
const ARGO_API = /\bapiVersion\W{1,20}argoproj\.io\//;
/** The Argo project's chart of Applications. */
const APPS_CHART = 'argocd-apps';
const ON_APPS_CHART = new RegExp(String.raw`^dependencies:[^]*\bname\W{1,20}${APPS_CHART}\b`, 'm');

export function parentsIn({ fleet, commits, range, comparer, filesRead }: Context): Parents {
  const [search, read] = [boundedReader(commits, filesRead), boundedReader(commits, filesRead)];
  const owned = childrenByOwner(fleet);
  const mentions = new Map<string | undefined, Promise<boolean>>();

  const ownedBy = ({ app, application }: Readable): string[] => {
    const { name, namespace } = application.metadata;
    const resources = application.status?.resources ?? [];
    const listed = resources.flatMap((one) => (one.kind === 'Application' ? `${namespace}/${one.name}` : []));
    // Argo CD's list lacks namespaces here, and a tracking label may be no more than a label.
    const tracked =
      resources[0] && !listed[0] ? [] : [name, `${namespace}_${name}`].flatMap((id) => owned.get(id) ?? []);
    return (tracked[0] ? tracked : listed).filter((child) => child !== app);
  };
  const isKnownParent = (one: Readable): boolean =>
    ownedBy(one).length > 0 ||
    sourcesOf(one.application).some(({ chart }) => chart === APPS_CHART) ||
    (one.application.status?.resources ?? []).some(({ kind }) => kind === 'ApplicationSet');

  /** Those of the files that seem to hold children. */
  async function holding(files: string[], side: keyof Range): Promise<string[]> {
    const { nodes } = await commits.snapshotAt(range[side]);
    const holds = (file: string): Promise<boolean> =>
      memoize(mentions, nodes.get(file)?.sha, async () => {
        const text = (await search(range[side], file)) ?? '';
        return (
          (CHILD_KIND.test(text) && ARGO_API.test(text)) || (file.endsWith('Chart.yaml') && ON_APPS_CHART.test(text))
        );
      });
    const candidates = files.filter((file) => /\.(?:ya?ml|json|tpl|jsonnet|libsonnet)$/.test(file));
    const verdicts = await Promise.all(candidates.map(holds));
    return candidates.filter((_, at) => verdicts[at]);
  }

  /** What it reads, whatever it watches. */
  async function sourceAt({ application, config }: Readable, index: number, side: keyof Range): Promise<SourceAt> {
    const annotations = { ...application.metadata.annotations, [ANNOTATIONS.pathChoice]: 'auto' };
    const inferring = config.renderSpec
      ? config
      : configOf({ ...application, metadata: { ...application.metadata, annotations } }, fleet.settings);
    const watch = comparer.watchOf(inferring, index, config.sources[index]?.repo ?? '');
    const { nodes, files } = await commits.snapshotAt(range[side]);
    const tree = await commits.treeOf(range[side]);
    const isComplete = !(await watch.at(tree, false)).fallback;
    const plain = [...(await watch.chains(tree))].filter(([file]) => files.get(file) === 'file');
    return { nodes, chains: new Map(plain), isComplete, read: (file) => read(range[side], file) };
  }

  async function filesWithChildren(one: Readable, sources: Difference[], side: keyof Range): Promise<string[]> {
    const each = await Promise.all(sources.map(({ index }) => sourceAt(one, index, side)));
    return holding([...new Set(each.flatMap(({ chains }) => [...chains.keys()]))], side);
  }

  /** Argo CD lists what an Application has, so then only a first child is to be looked for. */
  async function isParent(one: Readable, sources: Difference[]): Promise<boolean> {
    if (isKnownParent(one)) return true;
    for (const { index, files } of sources) {
      const held = await holding(files, 'head');
      if (held.length === 0) continue;
      // It may watch more than it reads. A plugin is taken to read its own directory.
      const { chains, isComplete } = await sourceAt(one, index, 'head');
      const { path } = sourcesOf(one.application)[index] ?? {};
      const isOwn = (file: string): boolean => Boolean(!isComplete && path && isWithin(joinPath('', path), file));
      if (held.some((file) => chains.has(file) || isOwn(file))) return true;
    }
    if (one.application.status?.resources?.length) return false;
    return (await filesWithChildren(one, sources, 'base')).length > 0;
  }

  async function childrenOf(one: Readable, sources: Difference[], side: keyof Range): Promise<string[]> {
    if (isKnownParent(one)) return ownedBy(one);
    const children: string[] = [];
    for (const file of await filesWithChildren(one, sources, side)) {
      for (const { group, object } of childrenIn(await search(range[side], file), file) ?? []) {
        const { name, namespace = fleet.settings.argocdNamespace } = metadataOf(object);
        if (group === 'applications') children.push(objectName({ metadata: { name, namespace } }));
      }
    }
    return children.filter((child) => child !== one.app);
  }

  async function addChange(one: Readable, names: ReadonlySet<string>, found: ParentsChange): Promise<void> {
    const { app, application, config } = one;
    const sources = (await comparer.differences(application, config)).filter(({ differs }) => differs);
    if (sources.length === 0 || !(await isParent(one, sources))) return;
    const maker = `its parent ${application.metadata.name}`;
    const unexplained: string[] = [];
    for (const { index, files } of sources) {
      const source = sourcesOf(application)[index] ?? { repoURL: '' };
      const [before, after] = [await sourceAt(one, index, 'base'), await sourceAt(one, index, 'head')];
      const change = await sourceChange(source, before, after);
      const { isAltered } = change;
      const manifestOf = (child: Child): Manifest => {
        const object = asApplied(child, application, fleet, names);
        return { object, file: child.file, maker, parent: app, isAltered };
      };
      const isSet = ({ group }: Child): boolean => group === 'applicationSets';
      const patched = change.patched.map(manifestOf);
      const isKnown = ({ object }: Manifest): boolean => names.has(objectName(object));
      for (const side of ['base', 'head'] as const)
        for (const child of change[side]) if (!isSet(child)) found[side].push(manifestOf(child));
      for (const manifest of patched.filter(isKnown)) found.amended.push(manifest);
      const sets = editedSets(change.base.filter(isSet).map(manifestOf), change.head.filter(isSet).map(manifestOf));
      const expands = !isAltered && found.sets.length + sets.length <= filesRead / FILES_A_SET;
      if (expands) for (const set of sets) found.sets.push(set);
      const unsure = [
        ...change.unexplained,
        ...patched.filter((manifest) => !isKnown(manifest)).map(({ file }) => file),
        ...(expands ? [] : sets.map(({ set }) => set.file ?? '')),
        ...(before.isComplete && after.isComplete ? [] : files),
      ];
      for (const file of unsure) unexplained.push(file);
    }
    if (unexplained.length === 0) return;
    const cause = `only rendering it would show the effect of ${someOf([...new Set(unexplained)])}`;
    found.doubts.push(doubt(app, await childrenOf(one, sources, 'base'), cause));
  }

  /** An Application that is past a limit holds up no other. */
  const pastLimit = (one: Readable) => (error: unknown) => {
    if (!(error instanceof LimitError || error instanceof UnreadError)) throw error;
    return isKnownParent(one) ? [doubt(one.app, ownedBy(one), error.message.replace(/\.$/, ''))] : [];
  };
  /** The children of one that deploys to another cluster belong to the Argo CD there. */
  const mayBeParent = (one: FleetApp): one is Readable =>
    one.application !== undefined &&
    one.config !== undefined &&
    ('path' in fleet.origin || deploysHere(one.application) || owned.has(one.application.metadata.name));

  return {
    async changeBy(apps, names) {
      const found: ParentsChange = { base: [], head: [], amended: [], sets: [], doubts: [] };
      for (const one of apps.filter(mayBeParent)) {
        const doubts = await addChange(one, names, found).catch(pastLimit(one));
        found.doubts.push(...(doubts ?? []));
      }
      return found;
    },
    async doubtAbout(one, side, cause) {
      if (!mayBeParent(one)) return [];
      const find = async (): Promise<Doubt[]> => {
        const sources = await comparer.differences(one.application, one.config);
        const mayHold = !one.application.status?.resources?.length;
        const hasChildren = isKnownParent(one) || (mayHold && (await filesWithChildren(one, sources, side)).length > 0);
        return hasChildren ? [doubt(one.app, await childrenOf(one, sources, side), cause)] : [];
      };
      return find().catch(pastLimit(one));
    },
  };
}

function doubt(app: string, children: string[], cause: string): Doubt {
  const such = children[0] ? `, such as ${firstFew(children, NAMES_SHOWN)},` : '';
  return {
    app,
    code: CHILDREN_UNKNOWN,
    message: `This parent may create, delete or change Applications${such} that are not listed: ${cause}.`,
    fix: "Compare what it renders at both commits. A preview does that with a connection to Argo CD's API, and --helm does for a chart under --apps.",
    children,
  };
}

function deploysHere({ spec: { destination } }: Application): boolean {
  const cluster = destination?.server ?? destination?.name;
  return !cluster || cluster === 'in-cluster' || cluster.startsWith('https://kubernetes.default.svc');
}

/** By the parent's name, as Argo CD's tracking writes it. */
function childrenByOwner({ apps }: Fleet): Map<string, string[]> {
  const children = new Map<string, string[]>();
  for (const { app, application } of apps) {
    const owner = application && ownerOf(application);
    const isOwnLabel = owner?.name === application?.metadata.name;
    if (owner?.kind === 'Application' && !isOwnLabel) memoize(children, owner.name, (): string[] => []).push(app);
  }
  return children;
}

/** The child under the name by which the fleet knows it. Files that are given as they are written keep their names. */
function asApplied(
  { object, identity }: Child,
  parent: Application,
  fleet: Fleet,
  names: ReadonlySet<string>,
): Child['object'] {
  const { argocdNamespace } = fleet.settings;
  const metadata = metadataOf(object);
  const written = { name: metadata.name, namespace: textOf(metadata.namespace) ?? argocdNamespace };
  const applied = {
    ...identity,
    namespace: identity.namespace ?? parent.spec.destination?.namespace ?? argocdNamespace,
  };
  const isKnown = (one: object): boolean => names.has(objectName({ metadata: one }));
  const own = 'path' in fleet.origin && !isKnown(applied) && isKnown(written) ? written : applied;
  return { ...object, metadata: { ...metadata, ...own, uid: objectName({ metadata: own }) } };
}

function editedSets(base: Manifest[], head: Manifest[]): SetVersions[] {
  const byName = (side: Manifest[]): Map<string, FleetSet> =>
    new Map(side.map(({ object, file }) => [objectName(object), { name: objectName(object), object, file, line: 1 }]));
  const [before, after] = [byName(base), byName(head)];
  return [...new Map([...before, ...after])]
    .map(([name, set]) => ({ set, base: before.get(name), head: after.get(name) }))
    .filter((versions) => !isSameValue(versions.base?.object, versions.head?.object));
}

/** Gives nothing for a file that is too large, and for any past the first `most`. */
function boundedReader(commits: Commits, most: number): (commit: string, path: string) => Promise<string | undefined> {
  const read = new Set<string>();
  return async (commit, path) => {
    const snapshot = await commits.snapshotAt(commit);
    const sha = snapshot.nodes.get(path)?.sha;
    if (!sha || snapshot.files.get(path) !== 'file' || (!read.has(sha) && read.size >= most)) return undefined;
    read.add(sha);
    return snapshot.read(path).catch((error: unknown) => {
      if (error instanceof LimitError || error instanceof UnreadError) return undefined;
      throw error;
    });
  };
}
