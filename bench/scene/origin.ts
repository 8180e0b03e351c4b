// The repository and the stand-in for GitHub, for `inOwnProcess`.
import { pushPayload } from '../../test/rig/deliveries.js';
import { type Call, startGitHub } from '../../test/rig/github.js';
import { createRepository } from '../../test/rig/repository.js';
import { range } from '../support/statistics.js';
import { type Files, filesOf, REPOSITORY } from './layout.js';

export type Payload = ReturnType<typeof pushPayload>;

export interface Origin {
  addresses(): { url: string; apiUrl: string; repoUrl: string };
  /** Gives the commit. */
  commitApplications(from: number, to: number): string;
  push(files: Files): Payload;
  /** The REST calls since this was last asked. */
  takeCalls(): Call[];
  countCalls(): number;
  setLatency(milliseconds: number): void;
  stop(): Promise<void>;
}

export async function start(): Promise<Origin> {
  const repository = createRepository();
  let head = repository.commit({ 'README.md': 'A fleet\n' });
  const github = await startGitHub({ repositories: { [REPOSITORY]: repository } });
  function commit(files: Files): string {
    head = repository.commit(files);
    return head;
  }
  return {
    addresses: () => ({ url: github.url, apiUrl: github.apiUrl, repoUrl: github.repoUrl(REPOSITORY) }),
    commitApplications: (from, to) => commit(filesOf(range(from, to))),
    push: (files) =>
      pushPayload(repository, { name: REPOSITORY, serverUrl: github.url, before: head, after: commit(files) }),
    takeCalls: () => github.calls.splice(0),
    countCalls: () => github.calls.length,
    setLatency: github.setLatency,
    stop: () => github.close().finally(repository.remove),
  };
}
