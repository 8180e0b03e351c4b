import { LRUCache } from 'lru-cache';
import pMap, { pMapSkip } from 'p-map';
import { memoize } from '../../common/collections.js';
import { childOf, outermost } from '../inputs/repo-path.js';
import { isPattern, mayMatchBelow, pathMatches, type Segment, segmentsOf } from '../paths.js';
import { OPENED_AT_ONCE, type Trees } from './trees.js';
import { budget, checkDepth, type Directory, Layer, type Listed, type Place, rootOf, type Spend } from './walk.js';

// Finds what watched paths name in a commit, and opens only the directories on the way.

const COMMITS_KEPT = 8;

/** They hold reads that are under way or have failed, so they last only as long as one run's `Trees`. */
const rootLayers = new WeakMap<Trees, LRUCache<string, Layer>>();

interface Search {
  open(place: Place): Promise<Directory>;
  spend: Spend;
  found: Map<string, Place>;
  counted: Set<Layer>;
}

/** The watched files, and the directories that are watched whole. None lies within another. */
export async function matchesAt(trees: Trees, commit: string, items: string[], ahead: boolean): Promise<Place[]> {
  const root: Listed = { path: '', directory: await trees.open(commit, '', ahead) };
  if (items.includes('')) return [rootOf(commit)];
  const search: Search = {
    open: ({ path, node }) => trees.open(node.sha, path, ahead),
    spend: budget(),
    found: new Map(),
    counted: new Set(),
  };
  for (const item of items) {
    await findByName(search, root, item);
    if (!isPattern(item)) continue;
    const segments = segmentsOf(item);
    const layers = memoize(rootLayers, trees, () => new LRUCache<string, Layer>({ max: COMMITS_KEPT }));
    const top = memoize<string, Layer>(layers, commit, () => new Layer([root]));
    await (segments ? findByLayers(search, top, item, segments) : findByTrying(search, root, item));
  }
  return outermost(search.found.keys()).flatMap((path) => search.found.get(path) ?? []);
}

/** A submodule counts for all who watch something inside it. */
function keepIfWatched({ found }: Search, item: string, place: Place): void {
  const { path, node } = place;
  if (node.type === 'tree') return;
  if (pathMatches(item, path) || (node.type === 'commit' && mayMatchBelow(item, path))) found.set(path, place);
}

/** Even a pattern is also the name of a file or a directory. */
async function findByName(search: Search, root: Listed, item: string): Promise<void> {
  let { path, directory } = root;
  for (const name of item.split('/')) {
    const node = directory.get(name);
    if (!node) return;
    path = childOf(path, name);
    if (node.type !== 'tree') return keepIfWatched(search, item, { path, node });
    if (path === item || `${path}/` === item) return void search.found.set(path, { path, node });
    checkDepth(path);
    directory = await search.open({ path, node });
  }
}

async function findByLayers(search: Search, top: Layer, item: string, segments: Segment[]): Promise<void> {
  let layer = top;
  for (const [index, segment] of segments.entries()) {
    if (layer.size === 0) return;
    if (index === segments.length - 1) {
      const { size } = search.found;
      for (const place of layer.select(segment)) keepIfWatched(search, item, place);
      return search.spend(search.found.size - size, '');
    }
    const above = layer;
    layer = await memoize(above.next, segment.text, () => layerBelow(search, above, segment));
    for (const place of layer.submodules) keepIfWatched(search, item, place);
    if (!search.counted.has(layer)) await search.spend(layer.width, '');
    search.counted.add(layer);
  }
}

async function layerBelow({ open }: Search, above: Layer, segment: Segment): Promise<Layer> {
  // Its own, since others share the outcome.
  const spend = budget();
  const submodules: Place[] = [];
  async function enter(place: Place): Promise<Listed | typeof pMapSkip> {
    if (place.node.type === 'commit') submodules.push(place);
    if (place.node.type !== 'tree') return pMapSkip;
    const directory = await open(place);
    await spend(directory.size, place.path);
    return { path: place.path, directory };
  }
  return new Layer(await pMap(above.select(segment), enter, { concurrency: OPENED_AT_ONCE }), submodules);
}

async function findByTrying(search: Search, { path: dir, directory }: Listed, item: string): Promise<void> {
  await search.spend(directory.size, dir);
  for (const [name, node] of directory) {
    const place = { path: childOf(dir, name), node };
    keepIfWatched(search, item, place);
    if (node.type === 'tree' && !search.found.has(place.path) && mayMatchBelow(item, place.path))
      await findByTrying(search, { path: place.path, directory: await search.open(place) }, item);
  }
}
