import type { GitObject } from '../../core/git/objects.js';
import type { GitHost } from '../../core/ports.js';

export interface MovedRefs extends GitHost {
  /** Shows the ref at this object from now on; undefined hides it. */
  move(repo: string, name: string, object: GitObject | undefined): void;
}

/** `host` as it was at another time: some refs are elsewhere, and everything else is read through. */
export function withMovedRefs(host: GitHost): MovedRefs {
  const moved = new Map<string, Map<string, GitObject | undefined>>();
  return {
    ...host,
    move(repo, name, object) {
      moved.set(repo, (moved.get(repo) ?? new Map()).set(name, object));
    },
    ref: async (repo, name) => (moved.get(repo)?.has(name) ? moved.get(repo)?.get(name) : host.ref(repo, name)),
    async refs(repo, prefix) {
      const own = moved.get(repo) ?? new Map<string, GitObject | undefined>();
      const others = (await host.refs(repo, prefix)).filter(({ name }) => !own.has(name));
      const shown = [...own].flatMap(([name, object]) => (object && name.startsWith(prefix) ? { name, object } : []));
      return [...others, ...shown];
    },
  };
}
