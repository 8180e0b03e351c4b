// Without credentials the REST API allows 60 calls an hour and counts a 304 too, which one ref's sweeps would use up.
// So such refs are listed with Git's own command `ls-refs`, and the allowance goes only on commits that are new.

import { LRUCache } from 'lru-cache';
import { inTime } from '../../common/deadline.js';
import { type GitObject, isCommitSha, type NamedRef } from '../objects.js';
import { accessTo, type GitHubOptions, hiddenWithoutApp } from './client.js';
import { NotInstalledError } from './tokens.js';

export interface PublicRef extends NamedRef {
  /** What `HEAD` stands for. */
  target?: string;
}

export interface PublicRefs {
  /** Undefined if the REST API is to be asked: the repository has credentials, or Git gave no whole answer. */
  list(repo: string, prefix: string): Promise<PublicRef[] | undefined>;
  /** The commit behind an annotated tag that was listed. */
  peeled(repo: string, sha: string): GitObject | undefined;
}

/** Git is not tried again for this long, since behind a firewall that allows only the API each try would time out. */
const REST_AFTER_FAILURE_MS = 5 * 60_000;
const END = '0000';

export function publicRefs({ serverUrl, auth, timeoutMs = 15_000 }: GitHubOptions): PublicRefs {
  const commits = new LRUCache<string, GitObject>({ max: 50_000 });
  const failed = new LRUCache<string, true>({ max: 1000, ttl: REST_AFTER_FAILURE_MS });

  async function ask(repo: string, prefix: string, signal: AbortSignal): Promise<string[] | 'private' | undefined> {
    const response = await fetch(`${serverUrl}/${repo}.git/git-upload-pack`, {
      method: 'POST',
      headers: {
        'content-type': 'application/x-git-upload-pack-request',
        'git-protocol': 'version=2',
        'user-agent': 'pathgate',
      },
      body: `${packet('command=ls-refs')}0001${['peel', 'symrefs', `ref-prefix ${prefix}`].map(packet).join('')}${END}`,
      redirect: 'manual',
      signal,
    });
    const text = await response.text();
    if (response.status === 401) return 'private';
    // Each packet is four digits of length and one line, since no ref's name holds a line break.
    const lines = text.split('\n');
    return response.status === 200 && lines.pop() === END ? lines.map((line) => line.slice(4)) : undefined;
  }

  function refOf(repo: string, line: string): PublicRef | undefined {
    const [sha, name, ...attributes] = line.split(' ');
    if (!isCommitSha(sha) || !name) return undefined;
    const attribute = (key: string): string | undefined =>
      attributes.find((one) => one.startsWith(key))?.slice(key.length);
    const commit = attribute('peeled:');
    if (commit) commits.set(`${repo} ${sha}`, { type: 'commit', sha: commit });
    return { name, object: { type: commit ? 'tag' : 'commit', sha }, target: attribute('symref-target:') };
  }

  return {
    async list(repo, prefix) {
      if (!serverUrl || failed.has(repo)) return undefined;
      const access = await accessTo(auth, repo);
      if (!(access instanceof NotInstalledError)) return undefined;
      const lines = await inTime(timeoutMs, (signal) => ask(repo, prefix, signal).catch(() => undefined));
      if (lines === 'private') throw hiddenWithoutApp(access, 'the repository');
      const refs = lines?.map((line) => refOf(repo, line));
      // A server may list more than it was asked for.
      if (refs?.every((ref) => ref !== undefined)) return refs.filter(({ name }) => name.startsWith(prefix));
      failed.set(repo, true);
      return undefined;
    },
    peeled: (repo, sha) => commits.get(`${repo} ${sha}`),
  };
}

function packet(line: string): string {
  return `${(Buffer.byteLength(line) + 5).toString(16).padStart(4, '0')}${line}\n`;
}
