// Argo CD's controller for one Application, as the cluster tests measure it, traps included. It takes small steps, so
// that pathgate and people can get in between.

import { mergePatch } from '../../lib/common/merge-patch.js';
import type { Clock } from '../../lib/common/ports.js';
import { revisionsIn, sourcesIn } from './guard.js';
import { REPO_URL, type Repository } from './repository.js';

export interface AppOptions {
  name: string;
  /** Each is a source. */
  folders: string[];
  /** Argo CD 3 does not try a commit in which its paths annotation shows no change. */
  version: 2 | 3;
  paths?: '.' | '.;/base';
  selfHeal: boolean;
  waitsForDrift: boolean;
  /** pathgate has Argo CD's API. */
  isConnected: boolean;
  historyLimit: number;
  retriesForEver: boolean;
  stage?: 'canary' | 'production';
}

/** What the promises are told of. */
export interface Observer {
  /** Auto-sync has got past the guard. */
  autoSync(app: ModelApp, revisions: string[], isKeeping?: boolean): void;
  /** A full sync, by anyone, has applied these manifests or failed to. `isOld`: they were an older commit's. */
  applied(app: ModelApp, revisions: string[], operation, isOld: boolean): void;
  compared(app: ModelApp, before, revisions: string[]): void;
  healthy(app: ModelApp): void;
}

export type ModelApp = ReturnType<typeof modelApp>;

const REFRESH = 'argocd.argoproj.io/refresh';
const RESPECT = 'RespectIgnoreDifferences=true';
const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
const imageOf = ([first]): string => first.kustomize?.images[0] ?? '';

export function modelApp(
  options: AppOptions,
  git: Repository,
  clock: Clock,
  guard: (app, operation) => string | undefined,
  observer: Observer,
) {
  const { name, folders, version, paths, selfHeal, waitsForDrift, historyLimit, retriesForEver, stage } = options;
  const timestamp = (): string => new Date(clock.now()).toISOString().replace(/\.\d+Z/, 'Z');
  const several = folders.length > 1;
  const asSources = (sources) => (several ? { sources } : { source: sources[0] });
  const asRevisions = (revisions: string[]) => (several ? { revisions } : { revision: revisions[0] });
  const annotations = {
    ...(paths && { 'argocd.argoproj.io/manifest-generate-paths': paths }),
    ...(waitsForDrift && { 'pathgate/on-drift': 'hold' }),
  };
  /** The repo server's manifests, by source and revision. */
  const cache = new Map<string, string>();
  let comparing: { seen; revisions: string[] } | undefined;
  /** Why it will compare again. Only `latest` reads the branch. */
  let due: 'recent' | 'latest' | undefined = 'latest';
  let syncs = 0;

  const render = (at: number, revision: string): string => {
    const files = git.files(revision);
    return `${files[folders[at]].value} base=${files.base.value}`;
  };
  const joined = (parts: string[], sources): string => `${parts.join(' | ')} image=${imageOf(sources)}`;

  const app = {
    ...options,
    object: {
      metadata: {
        name,
        namespace: 'argocd',
        uid: `uid-${name}`,
        resourceVersion: '1',
        annotations,
        labels: stage && { stage },
      },
      spec: {
        ...asSources(folders.map((path) => ({ repoURL: REPO_URL, path, targetRevision: 'main' }))),
        revisionHistoryLimit: historyLimit,
        syncPolicy: { automated: { selfHeal } },
      },
      status: {},
    },
    /** What runs in the cluster. */
    live: { manifests: '', drift: false, health: 'Missing', hasFailed: false },
    lastSeen: { manifests: '', drift: false },
    /** For the API, which shares the repo server's cache, and never files old manifests under a new commit. */
    rendered: (revisions: string[]): string => manifestsAt(revisions, sourcesIn(app.object.spec), {}),
    /** What Git and the spec say that it should run. */
    wanted: (): string =>
      joined(
        folders.map((_, at) => render(at, git.head())),
        sourcesIn(app.object.spec),
      ),
    rendersAsLive: (revisions: string[]): boolean =>
      joined(
        revisions.map((revision, at) => render(at, revision)),
        sourcesIn(app.object.spec),
      ) === app.live.manifests,
    /** The files that it reads, without their comments. */
    reads: (revision = git.head()): string =>
      [...folders, 'base']
        .map((folder) => git.files(revision)[folder])
        .map(({ value, unused }) => `${value}/${unused}`)
        .join(),
    patch(change): void {
      const merged = mergePatch(app.object, change);
      const resourceVersion = `${Number(merged.metadata.resourceVersion) + 1}`;
      app.object = { ...merged, metadata: { ...merged.metadata, resourceVersion } };
    },
    setImage(image: string): void {
      const [first, ...rest] = sourcesIn(app.object.spec);
      app.patch({ spec: asSources([{ ...first, kustomize: { images: [image] } }, ...rest]) });
    },
    setDrift(drift: boolean): void {
      app.live.drift = drift;
      due ??= 'recent';
    },
    /** A person's, as Argo CD's API starts it. False if another operation is set. */
    startOperation(sync: object): boolean {
      if (app.object.operation) return false;
      const operation = {
        sync: { ...asRevisions(folders.map(git.head)), ...asSources(sourcesIn(app.object.spec)), ...sync },
        initiatedBy: { username: 'ana' },
      };
      app.patch({ operation, status: { operationState: null } });
      return true;
    },
    poll(): void {
      due = 'latest';
    },
    /** False if it has nothing to do. */
    step: (comparesFirst: boolean): boolean =>
      (comparesFirst ? compare() || operate() : operate() || compare()) || becomeReady(),
  };

  function showsNoChange(at: number, from: string, to: string): boolean {
    const watched = paths === '.' ? [folders[at]] : [folders[at], 'base'];
    return Boolean(paths && from) && watched.every((folder) => same(git.files(from)[folder], git.files(to)[folder]));
  }

  /** Where the annotation shows no change, Argo CD files the manifests of its last comparison under the new commit. */
  function manifestsAt(revisions: string[], sources, status, isHard = false): string {
    const parts = revisions.map((revision, at) => {
      const previous = revisionsIn(status.sync)[at];
      const source = JSON.stringify(sources[at]);
      const old = cache.get(`${source} ${previous}`);
      const key = `${source} ${revision}`;
      if (isHard) cache.set(key, render(at, revision));
      else if (!cache.has(key))
        cache.set(
          key,
          old && !old.includes('broken') && showsNoChange(at, previous, revision) ? old : render(at, revision),
        );
      return cache.get(key);
    });
    return joined(parts, sources);
  }

  function compare(): boolean {
    if (comparing) return finishComparison();
    const { metadata, spec, status } = app.object;
    const hasOtherRules = !same(status.sync?.comparedTo.ignoreDifferences, spec.ignoreDifferences);
    const isLatest =
      due === 'latest' ||
      metadata.annotations[REFRESH] ||
      hasOtherRules ||
      !same(sourcesIn(status.sync?.comparedTo), sourcesIn(spec));
    if (!isLatest && !due) return false;
    const recent = revisionsIn(status.sync);
    comparing = { seen: app.object, revisions: isLatest || !recent[0] ? folders.map(git.head) : recent };
    due = undefined;
    return true;
  }

  function finishComparison(): true {
    const { seen, revisions } = comparing;
    comparing = undefined;
    const sources = sourcesIn(seen.spec);
    const refresh = seen.metadata.annotations[REFRESH];
    const manifests = manifestsAt(revisions, sources, seen.status, refresh === 'hard');
    const { ignoreDifferences = null } = seen.spec;
    const isSynced = manifests === app.live.manifests && (!app.live.drift || ignoreDifferences);
    app.lastSeen = { ...app.live };
    const verdict = manifests.includes('broken') ? 'Unknown' : isSynced ? 'Synced' : 'OutOfSync';
    const error = verdict === 'OutOfSync' ? autoSync(seen, revisions) : undefined;
    const conditions = [
      ...(verdict === 'Unknown' ? [{ type: 'ComparisonError', message: 'it does not render' }] : []),
      ...(error ? [{ type: 'SyncError', message: error }] : []),
    ];
    const { health } = app.live;
    observer.compared(app, seen.status.sync, revisions);
    const found = {
      sync: { status: verdict, ...asRevisions(revisions), comparedTo: { ...asSources(sources), ignoreDifferences } },
      resources: [{ kind: 'ConfigMap', name, status: verdict }],
      health:
        health === seen.status.health?.status
          ? seen.status.health
          : { status: health, lastTransitionTime: timestamp() },
      conditions,
      reconciledAt: timestamp(),
    };
    // It writes what differs from what it had read, and erases a request that was made in between.
    const changed = Object.entries(found).filter(([key, value]) => !same(mergePatch({}, value), seen.status[key]));
    app.patch({
      ...(refresh && { metadata: { annotations: { [REFRESH]: null } } }),
      status: Object.fromEntries(changed),
    });
    return true;
  }

  /** Gives the message of a SyncError. */
  function autoSync(seen, revisions: string[]): string | undefined {
    if (seen.operation || app.object.operation) return undefined;
    const { phase, syncResult } = seen.status.operationState ?? {};
    const before = revisionsIn(seen.status.sync);
    const looksNew =
      version === 2 || !paths || revisions.some((revision, at) => !showsNoChange(at, before[at], revision));
    const wasTried =
      syncResult &&
      same(sourcesIn(syncResult), sourcesIn(seen.spec)) &&
      (!looksNew || same(revisionsIn(syncResult), revisions));
    if (wasTried && phase !== 'Succeeded') return 'Failed last sync attempt';
    if (wasTried && !selfHeal) return undefined;
    const sync = { ...asRevisions(revisions), ...(wasTried && { resources: [{ kind: 'ConfigMap', name }] }) };
    const operation = { sync, initiatedBy: { automated: true } };
    const refusal = guard(app.object, operation);
    if (refusal) return refusal;
    observer.autoSync(app, revisions);
    app.patch({ operation, status: { operationState: null } });
    return undefined;
  }

  function operate(): boolean {
    const { operation, spec, status } = app.object;
    if (!operation) return false;
    const state = status.operationState;
    const finish = (phase: string, message: string, more = {}): true => {
      app.patch({ operation: null, status: { ...more, operationState: { phase, message, finishedAt: timestamp() } } });
      due = 'latest';
      return true;
    };
    if (!state?.phase || ['Succeeded', 'Failed'].includes(state.phase)) {
      app.patch({
        status: { operationState: { operation, phase: 'Running', startedAt: timestamp(), finishedAt: null } },
      });
      return true;
    }
    if (state.phase === 'Terminating') return finish('Failed', 'Operation terminated');
    if (state.finishedAt) return false;

    const { sync, initiatedBy } = operation;
    const revisions = revisionsIn(sync);
    const sources = sync.source || sync.sources ? sourcesIn(sync) : sourcesIn(spec);
    const manifests = manifestsAt(revisions, sources, status);
    const differs = manifests !== app.live.manifests || app.live.drift;
    const result = { ...asRevisions(revisions), ...asSources(sources) };
    const resources =
      sync.dryRun && !differs
        ? []
        : [{ kind: 'ConfigMap', name, status: 'Synced', message: differs ? 'configured' : `${name} unchanged` }];
    app.patch({ status: { operationState: { syncResult: { ...result, resources } } } });
    const fails = /bad|broken/.test(manifests);
    if (sync.dryRun)
      return manifests.includes('broken') ? finish('Failed', 'it does not render') : finish('Succeeded', 'dry run');

    const health = manifests === app.live.manifests ? app.live.health : 'Progressing';
    const drift = app.live.drift && Boolean(spec.ignoreDifferences && sync.syncOptions?.includes(RESPECT));
    app.live = fails ? { ...app.live, hasFailed: true } : { manifests, drift, health, hasFailed: false };
    const fresh = revisions.map((revision, at) => render(at, revision));
    observer.applied(app, revisions, operation, manifests !== joined(fresh, sources));
    if (fails && retriesForEver && initiatedBy.automated) {
      app.patch({ status: { operationState: { finishedAt: timestamp(), message: 'failed; retrying' } } });
      return true;
    }
    if (fails) return finish('Failed', 'one or more objects failed to apply');
    if (sync.resources) return finish('Succeeded', 'synced');
    const history = [...(status.history ?? []), { id: syncs++, ...result, deployedAt: timestamp(), initiatedBy }];
    return finish('Succeeded', 'synced', { history: historyLimit > 0 ? history.slice(-historyLimit) : null });
  }

  function becomeReady(): boolean {
    if (app.live.health !== 'Progressing') return false;
    app.live.health = app.live.manifests.includes('sick') ? 'Degraded' : 'Healthy';
    if (app.live.health === 'Healthy') observer.healthy(app);
    due ??= 'recent';
    return true;
  }

  return app;
}
