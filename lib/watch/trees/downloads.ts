// Downloads files. Those that are asked for together take one call.

import { memoize } from '../../common/collections.js';
import { batched } from '../../common/concurrency.js';
import type { GitHost } from '../../git/host.js';
import type { Node } from './walk.js';

/** Stands before each call to the host, and may refuse it. */
export type Pace = <T>(call: () => Promise<T>) => Promise<T>;

export interface Downloads {
  get(node: Node): Promise<Buffer>;
  /** Downloads wait for this step, since its caller may go on to ask for one. */
  after<T>(step: Promise<T>): Promise<T>;
}

/** Fewer, as an ordinary push has, are fetched side by side. Any credential can do that in one round trip. */
const FEWEST_TOGETHER = 4;

export function downloadsFrom(git: GitHost, repo: string, pace: Pace): Downloads {
  const steps = new Set<Promise<unknown>>();
  const underWay = new Map<string, Promise<Buffer>>();
  const withOthers = batched(async (nodes: Node[]) => {
    const found = nodes.length < FEWEST_TOGETHER ? undefined : await pace(async () => git.blobs?.(repo, nodes));
    return nodes.map(({ sha }) => found?.get(sha));
  }, steps);
  return {
    get: (node) =>
      memoize(underWay, node.sha, () =>
        withOthers(node)
          .then((bytes) => bytes ?? pace(() => git.blob(repo, node.sha)))
          .finally(() => underWay.delete(node.sha)),
      ),
    after(step) {
      steps.add(step);
      return step.finally(() => steps.delete(step));
    },
  };
}
