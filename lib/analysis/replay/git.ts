// Where a replay reads Git: in a clone, or on GitHub.

import { type Application, sourcesOf } from '../../argocd/application.js';
import { revisionsIn } from '../../argocd/sources.js';
import { hydratedCommit, lastDeployment } from '../../argocd/status.js';
import { InputError, NotFoundError } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf } from '../../common/values.js';
import { configOf } from '../../gate/config.js';
import type { LocalGit } from '../../git/checkout/local-git.js';
import { isZeroSha } from '../../git/events.js';
import { type Heads, headsOf } from '../../git/heads.js';
import { type GitHost, unlessMissing } from '../../git/host.js';
import { type GitObject, isCommitSha } from '../../git/objects.js';
import { repositoryOn, TAGS } from '../../git/refs.js';
import type { RecordedPush } from '../files/deliveries.js';
import { hydrated, synced, withDriftOf } from './assumed-argo.js';

export interface GitSource {
  /** The clone's path, if there is one. */
  path?: string;
  git: GitHost;
  canRead(repo: string): boolean;
}

/** The caller opens these, and closes them afterwards. */
export interface GitAccess {
  /** The events' repository, on this machine. */
  clone?: { path: string; git: LocalGit };
  github?: GitHost;
}

/** Stands for the head of a ref that cannot be read. */
export const UNKNOWN_COMMIT = 'f'.repeat(40);

/** Stands in for a repository that is not at hand. No replayed push goes to it, so all its commits have one tree. */
const UNREAD: GitHost = {
  defaultBranch: async () => 'main',
  ref: async () => ({ type: 'commit', sha: UNKNOWN_COMMIT }),
  refs: async () => [],
  tag: (_, sha) => Promise.reject(new NotFoundError(`there is no tag ${sha}`)),
  commit: async () => ({ tree: UNKNOWN_COMMIT, parents: [], committedAt: 0 }),
  tree: async () => ({ entries: [{ path: '-', mode: '100644', type: 'blob', sha: UNKNOWN_COMMIT }], truncated: false }),
  blob: async () => Buffer.alloc(0),
};

export function gitSource({ clone, github }: GitAccess, pushes: RecordedPush[]): GitSource {
  if (pushes[0] && !clone && !github) {
    throw new InputError(
      "A payload's list of files can be incomplete, so replay reads Git. Give --repo a clone, or set GITHUB_TOKEN.",
    );
  }
  const lastPushTo = (repo: string): RecordedPush | undefined => pushes.findLast((event) => event.repo === repo);
  const hostOf = (repo: string): GitHost => (lastPushTo(repo) && clone?.git) || github || UNREAD;
  const git: GitHost = {
    defaultBranch: async (repo) => lastPushTo(repo)?.push.defaultBranch ?? hostOf(repo).defaultBranch(repo),
    ref: (repo, name) => hostOf(repo).ref(repo, name),
    refs: (repo, prefix) => hostOf(repo).refs(repo, prefix),
    tag: (repo, sha) => hostOf(repo).tag(repo, sha),
    commit: (repo, sha) => hostOf(repo).commit(repo, sha),
    tree: (repo, sha, recursive) => hostOf(repo).tree(repo, sha, recursive),
    blob: (repo, sha) => hostOf(repo).blob(repo, sha),
  };
  return { path: clone?.path, git, canRead: (repo) => hostOf(repo) !== UNREAD };
}

/** A tag or a range cannot be resolved in a repository that is not at hand, so sources there are taken to follow HEAD. */
export function withUnreadAtHead(app: Application, { canRead }: GitSource, { githubServerUrl }: Settings): Application {
  // The status has copies of the sources, and any that differed from the spec would count as an edit.
  return JSON.parse(JSON.stringify(app), (_, value: unknown) => {
    const { repoURL, targetRevision, chart } = fieldsOf(value);
    if (typeof repoURL !== 'string' || typeof targetRevision !== 'string' || chart) return value;
    const repo = repositoryOn(githubServerUrl, repoURL);
    const isUnread = repo !== undefined && !canRead(repo) && !isCommitSha(targetRevision);
    return isUnread ? { ...fieldsOf(value), targetRevision: 'HEAD' } : value;
  });
}

/** Nothing can be said of a push whose commit cannot be read. */
export async function requireAfter({ git, path }: GitSource, event: RecordedPush): Promise<void> {
  const { file, repo, push } = event;
  if (isZeroSha(push.after) || (await objectAt(git, repo, push.ref, push.after))) return;
  throw new InputError(
    path === undefined
      ? `${file}: GitHub shows no commit ${push.after} in ${repo}. Check that the token may read it, or give --repo.`
      : `${file}: ${path} does not have ${push.after}, the event's "after". If it is a clone of ${repo}, fetch it: git fetch origin ${push.after}`,
  );
}

/** The revision of a ref that does not exist, as in GitHub's `before` for a new ref. */
const NOWHERE = '0'.repeat(40);

/** Git as it stood at one point of the replay. It starts before the first push. */
export interface History {
  git: GitHost;
  advance(push: RecordedPush): Promise<void>;
  /** The commit that a tracked ref resolves to at this point, or zeros. */
  headOf(repo: string, ref: string): Promise<string>;
  /** The revision that each source resolves to at this point. */
  resolve(app: Application): Promise<string[]>;
  /** Gives an Application with no history a first sync: to the revisions at which it is Synced, or else to the heads. */
  assumeSynced(app: Application, time: number): Promise<Application>;
}

async function objectAt(git: GitHost, repo: string, ref: string, sha: string): Promise<GitObject | undefined> {
  if (ref.startsWith(TAGS) && (await unlessMissing(git.tag(repo, sha)))) return { type: 'tag', sha };
  return (await unlessMissing(git.commit(repo, sha))) && { type: 'commit', sha };
}

export async function openHistory(host: GitHost, pushes: RecordedPush[], settings: Settings): Promise<History> {
  const git = withMovedRefs(host);
  const heads = new Map<string, Heads>();

  async function move({ repo, push: { ref } }: RecordedPush, sha: string): Promise<void> {
    // After a force-push the commit may be gone, but the ref still pointed to it.
    const object = isZeroSha(sha) ? undefined : ((await objectAt(host, repo, ref, sha)) ?? { type: 'commit', sha });
    git.move(repo, ref, object);
    heads.delete(repo);
  }
  for (const event of pushes.toReversed()) await move(event, event.push.before);

  const resolved = new WeakMap<Heads, Map<string, Promise<string>>>();
  function headOf(repo: string, ref: string): Promise<string> {
    const present = heads.get(repo) ?? headsOf(git, repo);
    const known = resolved.get(present) ?? new Map<string, Promise<string>>();
    const commit =
      known.get(ref) ??
      unlessMissing(present.resolve(ref)).then((found) => (found && 'head' in found ? found.head.commit : NOWHERE));
    heads.set(repo, present);
    resolved.set(present, known.set(ref, commit));
    return commit;
  }

  function resolve(app: Application): Promise<string[]> {
    const { sources } = configOf(app, settings);
    const revisions = sourcesOf(app).map(({ targetRevision }, index) => {
      const source = sources[index];
      if (source) return headOf(source.repo, source.ref);
      return revisionsIn(app.status?.sync)[index] || targetRevision || 'HEAD';
    });
    return Promise.all(revisions);
  }

  return {
    git,
    headOf,
    resolve,
    advance: (event) => move(event, event.push.after),
    async assumeSynced(given, time) {
      const app = given.spec.sourceHydrator && !hydratedCommit(given) ? hydrated(given, await resolve(given)) : given;
      if (lastDeployment(app)) return app;
      const sync = app.status?.sync;
      const known = revisionsIn(lastDeployment(app) ?? (sync?.status === 'Synced' ? sync : undefined));
      const revisions = (await resolve(app)).map((present, at) => (isCommitSha(known[at]) ? known[at] : present));
      const assumed = { ...synced(app, revisions, time), operation: app.operation };
      // A status that lists differing resources and no revision describes drift, so it is kept.
      return revisionsIn(sync)[0] ? assumed : withDriftOf(app, assumed);
    },
  };
}

interface MovedRefs extends GitHost {
  /** Shows the ref at this object from now on; undefined hides it. */
  move(repo: string, name: string, object: GitObject | undefined): void;
}

/** `host` as it was at another time: some refs are elsewhere, and everything else is read through. */
function withMovedRefs(host: GitHost): MovedRefs {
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
