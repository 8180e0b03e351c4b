import type { GitHub } from './github.js';
import { waitUntil } from './wait.js';

/** Makes Argo CD's rendering slow: it can read a repository's refs, but its fetches hang until `release`. */
export function holdFetches(github: GitHub, repository: string) {
  let held = 0;
  let open = (): void => undefined;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const remove = github.intercept(async ({ api, method, path }) => {
    if (api || method !== 'POST' || !path.startsWith(`/${repository}.git/`)) return undefined;
    held++;
    await opened;
    return undefined;
  });
  return {
    /** Waits until Argo CD has chosen a commit and is fetching it. */
    reached: () => waitUntil(`Argo CD to fetch from ${repository}`, () => held > 0),
    release(): void {
      remove();
      open();
    },
  };
}
