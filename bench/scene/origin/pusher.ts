import { pushPayload } from '../../../test/rig/deliveries.js';
import type { Repository } from '../../../test/rig/repository.js';
import { range } from '../../support/statistics.js';
import { type Directories, type Files, filesOf, REPOSITORY } from '../layout.js';

export type Payload = ReturnType<typeof pushPayload>;

/** What people do to the repository. The methods that commit give the commit, and work on the default branch. */
export interface Pusher {
  commit(files: Files): string;
  commitApplications(from: number, to: number, directories?: Directories): string;
  /** A directory with this many entries at each level. Its directories are all alike, so it is a few Git objects. */
  commitNested(name: string, widths: number[]): string;
  push(files: Files): Payload;
  /** Tags the head. */
  pushTag(name: string): Payload;
  /** Each gets a commit of its own. Gives these by branch. */
  createBranches(names: string[]): Record<string, string>;
  deleteBranches(names: string[]): void;
}

export function pusherTo(repository: Repository, serverUrl: string, fullName = REPOSITORY): Pusher {
  const branch = repository.defaultBranch;
  const head = (): string => repository.readRef(`refs/heads/${branch}`) as string;
  const withLines = (args: string[], lines: string[]): string =>
    repository.git(args, Buffer.from(`${lines.join('\n')}\n`));
  const updateRefs = (commands: string[]): void => void withLines(['update-ref', '--stdin'], commands);
  repository.commit({ 'README.md': 'A fleet\n' });

  function nestedTree([width = 0, ...below]: number[]): string {
    const entry =
      below.length > 0
        ? `040000 tree ${nestedTree(below)}`
        : `100644 blob ${withLines(['hash-object', '-w', '--stdin'], ['the same everywhere'])}`;
    return withLines(
      ['mktree'],
      range(0, width).map((at) => `${entry}\tentry-${at}`),
    );
  }

  return {
    commit: (files) => repository.commit(files),
    commitApplications: (from, to, directories) => repository.commit(filesOf(range(from, to), directories)),
    commitNested(name, widths) {
      const entries = [repository.git(['ls-tree', head()]), `040000 tree ${nestedTree(widths)}\t${name}`];
      const commit = repository.git(['commit-tree', '-p', head(), '-m', name, withLines(['mktree'], entries)]);
      return repository.reset(branch, commit);
    },
    push: (files) =>
      pushPayload(repository, { name: fullName, serverUrl, before: head(), after: repository.commit(files) }),
    pushTag(name) {
      repository.tag(name);
      return pushPayload(repository, { name: fullName, serverUrl, ref: `refs/tags/${name}` });
    },
    createBranches: (names) =>
      Object.fromEntries(names.map((name) => [name, repository.commit({ 'README.md': name }, { branch: name })])),
    deleteBranches: (names) => updateRefs(names.map((name) => `delete refs/heads/${name}`)),
  };
}
