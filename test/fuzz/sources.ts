import assert from 'node:assert/strict';
import { LimitError } from '../../lib/common/errors.js';
import { LIMITS } from '../../lib/common/limits.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { configOf } from '../../lib/gate/config.js';
import { touchedWatchers } from '../../lib/watch/changes.js';
import { cachedBlobs } from '../../lib/watch/trees/files.js';
import { cachedTrees } from '../../lib/watch/trees/trees.js';
import { indexWatchers } from '../../lib/watch/watchers.js';
import { watchesIn } from '../../lib/watch/watches.js';
import { application, discover, examine } from '../analysis/doctor/support.js';
import { seededRandom } from '../model/random.js';
import { memoryGit } from '../rig/memory-git.js';
import { COSTLY, costlyRepository, damagedRepository } from './repositories.js';

const NEIGHBOUR = { 'neighbour/kustomization.yaml': 'resources: [a.yaml]', 'neighbour/a.yaml': 'a: 1' };
const ANNOTATIONS = { 'pathgate/paths': 'auto', 'pathgate/ignore': '*a*a*a*b; **/a/**/*.md' };
const INTERNAL = /call stack|Invalid (string|array) length|is not (a function|iterable)|Cannot (read|convert)/;

function watchesOver(git) {
  const watches = watchesIn(
    { git: git.host, trees: cachedTrees(git.host), blobs: cachedBlobs(git.host) },
    'acme/fleet',
  );
  return (options) => watches(configOf(application({ paths: null, ...options }), DEFAULT_SETTINGS), 0);
}

/** The ways in which a repository is read, in order. Each throws unless it ends in a result or a clean refusal. */
export function readingsOf({ files, source }, annotated = false) {
  const git = memoryGit();
  const base = git.commit({ ...files, ...NEIGHBOUR });
  const commented = Object.entries(files).filter(([path, text]) => path.endsWith('.yaml') && typeof text === 'string');
  const head = git.commit(Object.fromEntries(commented.map(([path, text]) => [path, `# why\n${text}`])));
  const watchOf = watchesOver(git);
  const options = annotated ? { source, paths: '.', annotations: ANNOTATIONS } : { source, paths: null };
  const result: { watch?; seen? } = {};
  const steps = {
    async gate() {
      result.watch = watchOf(options);
      result.seen = await result.watch.at(base, true);
      await result.watch.chains(base);
      assert.doesNotMatch(result.seen.fallback?.cause ?? '', INTERNAL);
    },
    async 'gate, with full caches'() {
      const [again, neighbour] = [
        await watchOf(options).at(base, true),
        await watchOf({ source: { path: 'neighbour' } }).at(base, true),
      ];
      assert.deepEqual(
        [again.digest, again.fallback, neighbour.fallback],
        [result.seen.digest, result.seen.fallback, undefined],
      );
    },
    async push() {
      const watchers = indexWatchers([{ uid: '1', paths: result.seen.paths }]);
      await touchedWatchers(cachedTrees(git.host)('acme/fleet'), base, head, watchers);
    },
    'next commit': () => result.watch.at(head, true),
    comments: () => result.watch.rendersAlike(base, head),
    async 'inputs for doctor'() {
      for (const { error } of (await discover(files, options)).flatMap(({ gaps }) => gaps)) {
        if (error && !(error instanceof LimitError)) throw error;
      }
    },
    async doctor() {
      for (const { message } of await examine(files, options)) assert.doesNotMatch(message, INTERNAL);
    },
  };
  return { steps, result };
}

/** `scale` goes from 0 to 1, at which files reach their limit. */
export function sourceCase(seed: number, scale = 1) {
  const random = seededRandom(seed);
  const size = () => Math.ceil(scale * 4000 ** Math.sqrt(random.below(1000) / 1000));
  const name = random.chance(0.05) ? random.pick(Object.keys(COSTLY)) : 'damaged';
  const longest = scale * random.pick([300, 300, 3000, 30_000, LIMITS.inputBytes - 100]);
  const sizes = [size(), size()];
  const { result, steps } = readingsOf(
    name in COSTLY ? costlyRepository(name, ...sizes) : damagedRepository(random, longest),
    random.chance(0.5),
  );
  return { name: name in COSTLY ? `${name} (${sizes})` : name, steps, result };
}
