import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';

/** Null deletes a file or a directory. Mode `120000` is a link to `content`, `160000` a submodule at that SHA. */
export type FileContent = string | Buffer | null | { content: string; mode: '100755' | '120000' | '160000' };

export interface CommitOptions {
  branch?: string;
  message?: string;
  /** Further parents, which make it a merge. */
  merge?: string[];
  date?: Date;
}

export type Repository = ReturnType<typeof createRepository>;

/** The environment in which Git ignores the user's configuration, and any repository that a hook points at. */
export function gitEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
  return {
    ...Object.fromEntries(inherited),
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_AUTHOR_NAME: 'Test',
    GIT_AUTHOR_EMAIL: 'test@example.com',
    GIT_COMMITTER_NAME: 'Test',
    GIT_COMMITTER_EMAIL: 'test@example.com',
  };
}

/** A real, bare and empty Git repository in a temporary folder. Every method is synchronous. */
export function createRepository({ defaultBranch = 'main' } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-repo-'));
  const env = gitEnvironment();
  const git = (args: string[], input?: Buffer): string =>
    execFileSync('git', args, { cwd: dir, env, input, encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 30 }).trimEnd();

  git(['init', '--quiet', '--bare', '--template=', `--initial-branch=${defaultBranch}`]);
  // Refs are read straight from their files below, so nothing may pack them.
  git(['config', 'gc.auto', '0']);

  /** What a full ref names, without starting a process. For an annotated tag that is the tag object. */
  function readRef(name: string): string | undefined {
    if (!name.startsWith('refs/') || name.includes('..')) return undefined;
    try {
      return readFileSync(join(dir, name), 'utf8').trim();
    } catch {
      return undefined;
    }
  }

  /** Every ref's full name, in order, without starting a process. */
  function refs(): string[] {
    const names = readdirSync(join(dir, 'refs'), { recursive: true, encoding: 'utf8' }).map((name) => `refs/${name}`);
    return names.filter((name) => !name.endsWith('.lock') && readRef(name)).sort();
  }

  function importCommit(changes: (string | Buffer)[], options: CommitOptions): string {
    const { branch = defaultBranch, message = 'Change files', merge = [], date = new Date() } = options;
    const ref = `refs/heads/${branch}`;
    const parent = readRef(ref) ?? readRef(`refs/heads/${defaultBranch}`);
    const stream = [
      `commit ${ref}\nmark :1\ncommitter Test <test@example.com> ${Math.floor(date.getTime() / 1000)} +0000\n`,
      ...data(message),
      parent ? `from ${parent}\n` : '',
      ...merge.map((sha) => `merge ${sha}\n`),
    ].concat(changes, '\nget-mark :1\n');
    return git(['fast-import', '--quiet'], Buffer.concat(stream.map((part) => Buffer.from(part))));
  }

  /** The commit that a branch, tag or other revision names. */
  const head = (ref = 'HEAD'): string => git(['rev-parse', '--verify', `${ref}^{commit}`]);

  /** Points a branch anywhere, as a force-push does. */
  function reset(branch: string, sha: string): string {
    git(['update-ref', `refs/heads/${branch}`, sha]);
    return sha;
  }

  return {
    dir,
    defaultBranch,
    git,
    readRef,
    refs,
    head,
    reset,
    /** Changes the given files and keeps the rest. A new branch starts from the default one. */
    commit: (files: Record<string, FileContent>, options: CommitOptions = {}): string =>
      importCommit(Object.entries(files).flatMap(fileChange), options),
    /** Commits the renaming of a file or a directory. */
    move: (from: string, to: string, options: CommitOptions = {}): string =>
      importCommit([`R ${quoted(from)} ${quoted(to)}\n`], options),
    branch: (name: string, sha = head()): string => reset(name, sha),
    mergeBase: (one: string, other: string): string => git(['merge-base', one, other]),
    /** Creates or moves a tag, and returns what its ref names: the tag object, if it is annotated. */
    tag(name: string, sha = head(), { annotated = false } = {}): string {
      git(['tag', '--force', ...(annotated ? ['--message', name] : []), name, sha]);
      return git(['rev-parse', `refs/tags/${name}`]);
    },
    /** Takes a full ref, or the name of a branch or else a tag. */
    deleteRef(name: string): void {
      const ref = [name, `refs/heads/${name}`, `refs/tags/${name}`].find(readRef);
      if (!ref) throw new Error(`There is no ref ${name} to delete.`);
      git(['update-ref', '-d', ref]);
    },
    remove(): void {
      if (existsSync(dir)) rmSync(dir, { recursive: true, maxRetries: 3 });
    },
  };
}

function fileChange([path, file]: [string, FileContent]): (string | Buffer)[] {
  if (file === null) return [`D ${quoted(path)}\n`];
  const { content, mode } =
    typeof file === 'string' || Buffer.isBuffer(file) ? { content: file, mode: '100644' } : file;
  if (mode === '160000') return [`M ${mode} ${content} ${quoted(path)}\n`];
  return [`M ${mode} inline ${quoted(path)}\n`, ...data(content)];
}

function data(content: string | Buffer): (string | Buffer)[] {
  return [`data ${Buffer.byteLength(content)}\n`, content, '\n'];
}

function quoted(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
