import type { RecordedPush } from '../../adapters/files/deliveries.js';
import { withMovedRefs } from '../../adapters/git/moved-refs.js';
import { type Application, sourcesOf } from '../../core/argocd/application.js';
import { revisionsIn } from '../../core/argocd/sources.js';
import { differingResources, lastDeployment } from '../../core/argocd/status.js';
import { configOf } from '../../core/config/config.js';
import { type GitObject, isCommitSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { TAGS } from '../../core/git/refs.js';
import type { GitHost } from '../../core/ports.js';
import { deployedRevision } from '../../core/record/baseline.js';
import type { Settings } from '../../core/settings.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { type Heads, headsOf } from '../../pipeline/git/heads.js';
import { synced } from './assumed-argo.js';

/** Where an Application is taken to be whose ref does not resolve: GitHub's `before` for a new ref. */
const NOWHERE = '0'.repeat(40);

/** Git as it stood at one point of the story. It starts before the first push. */
export interface History {
  git: GitHost;
  advance(push: RecordedPush): Promise<void>;
  /** The commit that a tracked ref resolves to at this point, or zeros. */
  headOf(repo: string, ref: string): Promise<string>;
  /** The revision that each source resolves to at this point. */
  resolve(app: Application): Promise<string[]>;
  /** An Application that was never synced, as if it had been: to what Argo CD calls Synced, or else at this point. */
  assumeSynced(app: Application, time: number): Promise<Application>;
}

export async function objectAt(git: GitHost, repo: string, ref: string, sha: string): Promise<GitObject | undefined> {
  if (ref.startsWith(TAGS) && (await unlessMissing(git.tag(repo, sha)))) return { type: 'tag', sha };
  return (await unlessMissing(git.commit(repo, sha))) && { type: 'commit', sha };
}

export async function openHistory(host: GitHost, pushes: RecordedPush[], settings: Settings): Promise<History> {
  const git = withMovedRefs(host);
  const heads = new Map<string, Heads>();

  async function move({ repo, push: { ref } }: RecordedPush, sha: string): Promise<void> {
    // A commit that was force-pushed away may be gone, and the ref was there all the same.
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
      if (source) return source.pin ?? headOf(source.repo, source.ref);
      return revisionsIn(app.status?.sync)[index] || targetRevision || 'HEAD';
    });
    return Promise.all(revisions);
  }

  return {
    git,
    headOf,
    resolve,
    advance: (event) => move(event, event.push.after),
    async assumeSynced(app, time) {
      const hydrated = !app.spec.sourceHydrator || deployedRevision(app, 1) !== undefined;
      if (lastDeployment(app) && hydrated) return app;
      const sync = app.status?.sync;
      const known = revisionsIn(lastDeployment(app) ?? (sync?.status === 'Synced' ? sync : undefined));
      const revisions = (await resolve(app)).map((present, at) => (isCommitSha(known[at]) ? known[at] : present));
      const assumed = { ...synced(app, revisions, time), operation: app.operation };
      // With no revision to go by, what differs can only have been changed by hand.
      if (revisionsIn(sync)[0] || !differingResources(app)[0]) return assumed;
      const status = {
        ...assumed.status,
        sync: { ...assumed.status?.sync, status: 'OutOfSync' },
        resources: app.status?.resources,
      };
      return { ...assumed, status };
    },
  };
}
