// One repository, in which each Application is a kustomization over a shared base. A file's `value` is a word:
// `broken…` fails to render, `bad…` fails to sync, and `sick…` goes Degraded.

import { memoryGit } from '../rig/memory-git.js';

export interface File {
  value: string;
  /** It is read, and renders nothing. */
  unused: number;
  comment: number;
}

/** By folder. */
export type Files = Record<string, File>;

export const REPO_URL = 'https://github.com/acme/fleet.git';

export function modelRepository(folders: string[]) {
  const git = memoryGit();
  const commits = new Map<string, { files: Files; parent?: string }>();
  const head = (): string => git.head();

  function commit(changes: Files, others = {}): string {
    const parent = head();
    const texts = Object.entries(changes).map(([folder, { value, unused, comment }]) => [
      `${folder}/map.yaml`,
      `# ${comment}\nkind: ConfigMap\nvalue: ${value}\nunused: ${unused}\n`,
    ]);
    const sha = git.commit({ ...Object.fromEntries(texts), ...others });
    commits.set(sha, { files: { ...commits.get(parent)?.files, ...changes }, parent });
    return sha;
  }

  const kustomizations = folders.map((folder) => [
    `${folder}/kustomization.yaml`,
    'resources: [map.yaml, ../../base]\n',
  ]);
  const first = ['base', 'docs', ...folders].map((folder) => [folder, { value: 'v0', unused: 0, comment: 0 }]);
  commit(Object.fromEntries(first), {
    ...Object.fromEntries(kustomizations),
    'base/kustomization.yaml': 'resources: [map.yaml]\n',
  });

  return {
    host: {
      ...git.host,
      defaultBranch: async () => 'main',
      ref: async (_, name: string) => git.readRef(name) && { type: 'commit', sha: git.readRef(name) },
      refs: async (_, prefix: string) =>
        git
          .refs()
          .filter((name) => name.startsWith(prefix))
          .map((name) => ({ name, object: { type: 'commit', sha: git.readRef(name) } })),
    },
    head,
    commit,
    count: (): number => commits.size,
    files: (at = head()): Files => commits.get(at).files,
    parentOf: (sha: string) => commits.get(sha).parent,
    /** The files that a delivery lists as modified. */
    editedBy(sha: string): string[] {
      const [{ files, parent }, text] = [commits.get(sha), JSON.stringify];
      const folders = Object.keys(files).filter((one) => text(files[one]) !== text(commits.get(parent).files[one]));
      return folders.map((folder) => `${folder}/map.yaml`);
    },
    forceTo: (sha: string) => void git.reset('main', sha),
  };
}

export type Repository = ReturnType<typeof modelRepository>;
