import { posix } from 'node:path';
import { seededRandom } from '../../model/random.js';
import { link } from './support.js';

/** A repository that is being generated. As in monorepo.ts, "mark" stands where a change would reach the output. */
export function startDraft(seed: number) {
  const random = seededRandom(seed);
  const files = {};
  let count = 0;
  const unique = (stem: string): string => `${stem}${++count}`;
  const anywhere = (): string => random.pick(['shared', 'env/eu', 'lib/a/b']);

  return {
    ...random,
    files,
    /** Files that are not there, some of which would be read if they were. */
    absent: {},
    unique,
    anywhere,
    times: <T>(most: number, make: () => T): T[] => Array.from({ length: random.below(most + 1) }, make),
    /** Writes a file near `dir` or elsewhere, and gives its name from there. */
    add(dir: string, content: string): string {
      const path = `${random.chance(0.3) ? dir : anywhere()}/${unique('f')}.yaml`;
      files[path] = content;
      return this.nameFrom(dir, path);
    },
    /** A relative name, now and then of a symlink. */
    nameFrom(dir: string, path: string): string {
      if (random.chance(0.85)) return posix.relative(dir, path);
      const symlink = `${anywhere()}/${unique('link')}`;
      files[symlink] = link(posix.relative(posix.dirname(symlink), path));
      return posix.relative(dir, symlink);
    },
    /** The same fields, some with their keys in another letter case. */
    spelt(fields: object): object {
      const spellings = (key) => [key, key, key.toLowerCase(), key.toUpperCase(), key[0].toUpperCase() + key.slice(1)];
      return Object.fromEntries(Object.entries(fields).map(([key, value]) => [random.pick(spellings(key)), value]));
    },
  };
}
