import { githubApiUrl } from '../../adapters/environment/settings.js';
import { githubHost } from '../../adapters/github/host.js';
import { githubSnapshots } from '../../adapters/github/snapshot.js';
import { NotFoundError } from '../../core/errors.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import { memoize } from '../../core/util/memoize.js';
import { headsOf, type Resolution } from '../../pipeline/git/heads.js';

/** Each source at the head of the ref that it follows. */
export function fromGitHub(token: string): Snapshots {
  const options = { apiUrl: githubApiUrl(process.env), auth: async () => token };
  const host = githubHost(options);
  const filesAt = githubSnapshots(host, options);
  const heads = new Map<string, Promise<Resolution>>();
  return async (_url, served) => {
    if (!served) return { why: 'no-access' };
    const { repo, ref } = served;
    const resolved = await memoize(heads, `${repo} ${ref}`, () => headsOf(host, repo).resolve(ref));
    if ('problem' in resolved) throw new NotFoundError(`${resolved.problem.message}.`);
    return filesAt(repo, resolved.head.commit);
  };
}
