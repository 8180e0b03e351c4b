import { mergePatch } from '../../lib/common/merge-patch.js';
import type { ModelGit } from './git.js';

// Argo CD as the cluster tests measure it, traps included, for one Application. A manifest is a word:
// `broken…` fails to render, `bad…` fails to sync, `sick…` goes Degraded, `frail…` may do so later,
// and `…!` is missed by Argo CD's path diff. The image `cure`, set in the spec, makes any of them Healthy.

export type ModelApp = ReturnType<typeof modelApp>;

export interface AppOptions {
  name: string;
  mode: 'pin' | 'sync' | 'refresh';
  usesBase: boolean;
  twoSources: boolean;
  ref: string;
  retryLimit: number;
  labels?: Record<string, string>;
  /** `pathgate/paths: auto`, with no paths annotation or with one that leaves the bases out. */
  auto?: 'alone' | 'too narrow';
  holdsOnDrift?: boolean;
}

export const REFRESH = 'argocd.argoproj.io/refresh';
export const PATHS = 'argocd.argoproj.io/manifest-generate-paths';
const RETRY_AFTER_MS = 5000;

export const sourcesIn = (holder) => holder.sources ?? [holder.source];
export const revisionsIn = (holder): string[] => holder.revisions ?? [holder.revision];
export const imageOf = ({ helm, kustomize }): string | undefined => helm?.parameters[0].value ?? kustomize?.images[0];
export const withoutComments = (text: string): string => text.replace(/^(#.*)?\n/gm, '');
export const withoutImage = (manifests: string): string => manifests.replace(/ \+\w+/, '');

export function modelApp(git: ModelGit, clock: { now(): number }, options: AppOptions) {
  const { name, mode, usesBase, twoSources, ref, retryLimit, labels, auto, holdsOnDrift } = options;
  const folders = twoSources ? [`apps/${name}`, `env/${name}`] : [`apps/${name}`];
  const annotations = {
    'pathgate/mode': mode,
    ...(auto ? { 'pathgate/paths': 'auto' } : { [PATHS]: usesBase ? '.;/base' : '.' }),
    ...(holdsOnDrift && { 'pathgate/on-drift': 'hold' }),
    ...(auto === 'too narrow' && { [PATHS]: '.' }),
  };
  const timestamp = (): string => new Date(clock.now()).toISOString().replace(/\.\d+Z/, 'Z');
  const asSources = (sources) => (twoSources ? { sources } : { source: sources[0] });
  const asRevisions = (revisions: string[]) => (twoSources ? { revisions } : { revision: revisions[0] });
  /** For each source, manifests by revision, as the repo server keeps them. */
  const caches = folders.map(() => new Map<string, string>());
  let reconciling: { seen; sources; refresh?: string; revisions: string[] } | undefined;
  let stale = true;

  const app = {
    ...options,
    folders,
    asRevisions,
    asSources,
    object: {
      metadata: { name, namespace: 'argocd', uid: `uid-${name}`, resourceVersion: '1', annotations, labels },
      spec: {
        ...asSources(
          folders.map((path) => ({ repoURL: 'https://github.com/acme/fleet.git', path, targetRevision: ref })),
        ),
        syncPolicy: {
          automated: mode === 'sync' ? { enabled: false } : { selfHeal: false },
          retry: { limit: retryLimit },
        },
      },
      status: {},
    },
    /** What runs in the cluster. */
    live: { manifests: '', drift: false, health: 'Missing' },
    /** Every operation that the controller has started. */
    started: [],
    /** The revisions that the last hard refresh rendered. */
    hardRefreshed: undefined as string[] | undefined,
    /** The last sync that failed was a person's. */
    failedByHand: false,
    onHealthy(): void {},
    /** After a failed comparison it reads the ref again whenever it reconciles, as it does in a poll. */
    onRetriedRender(): void {},

    sources: () => sourcesIn(app.object.spec),
    /** What Git has for all sources, at one commit or at one for each. */
    rendered: (at: string | string[]): string =>
      folders.map((_, index) => renderedBy(index, Array.isArray(at) ? at[index] : at)).join(' | '),
    /** The same with the spec's image. */
    wanted: (at: string | string[]): string => withImage(app.rendered(at), app.sources()),
    watchedBy(index: number, revision: string): string {
      if (auto) return renderedBy(index, revision);
      const files = git.files(revision);
      const folder = folders[index];
      return [files[`${folder}/manifest`], files[`${folder}/README`], usesBase && files['base/manifest']].join(' ');
    },
    watched: (at: string | string[]): string =>
      folders.map((_, index) => app.watchedBy(index, Array.isArray(at) ? at[index] : at)).join(' | '),
    /** Undefined unless every source is pinned. */
    pins(): string[] | undefined {
      const pins = app.sources().map(pinOf);
      return pins.every(Boolean) ? pins : undefined;
    },
    deployed: (): string[] => revisionsIn(app.object.status.history.at(-1)),
    patch(change): void {
      const merged = mergePatch(app.object, change);
      if (same(merged, app.object)) return;
      const resourceVersion = `${Number(merged.metadata.resourceVersion) + 1}`;
      app.object = { ...merged, metadata: { ...merged.metadata, resourceVersion } };
    },
    /** `change` gives a merge patch for each source. */
    editSources(change: (index: number) => object, metadata = {}): void {
      const edited = app.sources().map((source, index) => mergePatch(source, change(index)));
      app.patch({ metadata, spec: twoSources ? { sources: edited } : { source: change(0) } });
    },
    drift(present = true): void {
      app.live.drift = present;
      stale = true;
    },
    degrade(): void {
      app.live.health = 'Degraded';
      stale = true;
    },
    /** As Argo CD's API server does it. False if another operation is set. */
    startOperation(operation): boolean {
      if (app.object.operation) return false;
      app.patch({ operation, status: { operationState: null } });
      return true;
    },
    /** Ends the comparison that is under way, and makes the next. */
    compare(): void {
      finishReconcile();
      if (beginReconcile(false)) finishReconcile();
    },
    /** Its last comparison was of manifests that it had cached for another commit. */
    comparedStale: (): boolean =>
      revisionsIn(app.object.status.sync).some((at, index) => caches[index].get(at) !== renderedBy(index, at)),
    poll: (): boolean => beginReconcile(true),
    /** One small step of the controller, so that others can get in between. False if it has nothing to do. */
    step(reconcileFirst: boolean): boolean {
      const reconcile = () => finishReconcile() || beginReconcile(false);
      return (reconcileFirst ? reconcile() || operate() : operate() || reconcile()) || becomeReady();
    },
  };

  function renderedBy(index: number, revision: string): string {
    const files = git.files(revision);
    const folder = folders[index];
    const named = auto
      ? files[`${folder}/kustomization.yaml`].match(/(?<=\.\.\/)\w+/g)
      : usesBase && index === 0 && ['base'];
    return [folder, ...(named || [])].map((one) => withoutComments(files[`${one}/manifest`])).join(' ');
  }

  /** Whether Argo CD's own reading of the annotation sees no change. */
  function looksUnchanged(index: number, from: string, to: string): boolean {
    const inFolder = (revision: string) =>
      Object.entries(git.files(revision)).filter(([path]) => path.startsWith(`${folders[index]}/`));
    return auto && app.object.metadata.annotations[PATHS] ? same(inFolder(from), inFolder(to)) : false;
  }

  function beginReconcile(polling: boolean): boolean {
    const { status, metadata } = app.object;
    const sources = app.sources();
    const refresh = metadata.annotations[REFRESH];
    const resolves =
      polling ||
      refresh ||
      !same(status.sync && sourcesIn(status.sync.comparedTo), sources) ||
      (stale && !revisionsIn(status.sync)[0]) ||
      (status.sync.status === 'Unknown' && stale);
    if (reconciling || !(resolves || stale)) return false;
    const revisions = resolves ? sources.map((source) => pinOf(source) ?? git.head()) : revisionsIn(status.sync);
    if (!polling && !refresh && status.sync?.status === 'Unknown') app.onRetriedRender();
    reconciling = { seen: app.object, sources, refresh, revisions };
    stale = false;
    return true;
  }

  function manifestsAt(index: number, revision: string, hard: boolean): string {
    const cache = caches[index];
    const previous = revisionsIn(app.object.status.sync ?? {})[index];
    const truth = renderedBy(index, revision);
    const gated = mode === 'sync' || app.pins();
    const isCached = gated && cache.has(previous) && !cache.get(previous).includes('broken');
    const overlooked = isCached && (truth.includes('!') || looksUnchanged(index, previous, revision));
    if (hard || !cache.has(revision)) cache.set(revision, !hard && overlooked ? cache.get(previous) : truth);
    return cache.get(revision);
  }

  function finishReconcile(): boolean {
    if (!reconciling) return false;
    const { seen, sources, refresh, revisions } = reconciling;
    reconciling = undefined;
    const parts = revisions.map((revision, index) => manifestsAt(index, revision, refresh === 'hard'));
    if (refresh === 'hard') app.hardRefreshed = revisions;
    const manifests = withImage(parts.join(' | '), sources);
    const broken = manifests.includes('broken');
    const inSync = manifests === app.live.manifests && !app.live.drift;
    const verdict = inSync ? 'Synced' : 'OutOfSync';
    if (!broken && !inSync && mode !== 'sync') autoSync(seen, sources, revisions);
    const { health, sync } = app.object.status;
    const comparedTo = asSources(sources);
    if (!same(sync?.comparedTo, comparedTo)) app.patch({ status: { sync: null } });
    app.patch({
      // This also erases a request that was made since the reconcile began.
      ...(refresh && { metadata: { annotations: { [REFRESH]: null } } }),
      status: {
        sync: {
          status: broken ? 'Unknown' : verdict,
          ...asRevisions(broken ? sources.map(({ targetRevision }) => targetRevision) : revisions),
          comparedTo,
        },
        conditions: broken ? [{ type: 'ComparisonError', message: 'does not render' }] : null,
        resources: [{ kind: 'Deployment', name, status: verdict }],
        ...(health?.status !== app.live.health && {
          health: { status: app.live.health, lastTransitionTime: timestamp() },
        }),
        reconciledAt: timestamp(),
      },
    });
    return true;
  }

  /** It goes by the Application as it was when the reconcile began. Only setting the operation reads it again. */
  function autoSync(seen, sources, revisions: string[]): void {
    if (seen.operation) return;
    const result = seen.status.operationState?.syncResult;
    if (result && same(revisionsIn(result), revisions) && same(sourcesIn(result), sources)) return;
    const sync = { ...asSources(sources), ...asRevisions(revisions) };
    app.startOperation({ sync, initiatedBy: { automated: true }, retry: { limit: retryLimit } });
  }

  function operate(): boolean {
    const { operation, status } = app.object;
    const state = status.operationState;
    if (!operation) return false;
    if (state?.phase !== 'Running' && state?.phase !== 'Terminating') {
      // A merge patch, so fields of a record that was not cleared stay in it.
      app.patch({
        status: {
          operationState: {
            operation,
            phase: 'Running',
            startedAt: timestamp(),
            finishedAt: null,
            retryCount: 0,
            syncResult: null,
          },
        },
      });
      app.started.push(app.object.status.operationState.operation);
    } else if (state.phase === 'Terminating') {
      finish('Failed', 'Operation terminated');
    } else if (!state.finishedAt) {
      apply(state);
    } else if (clock.now() >= Date.parse(state.finishedAt) + RETRY_AFTER_MS) {
      app.patch({ status: { operationState: { finishedAt: null, retryCount: state.retryCount + 1 } } });
    } else {
      return false;
    }
    return true;
  }

  function apply({ operation, retryCount, startedAt }): void {
    const { sync, initiatedBy } = operation;
    const revisions = revisionsIn(sync);
    const sources = sync.source || sync.sources ? sourcesIn(sync) : app.sources();
    const parts = revisions.map(
      (revision, index) => (initiatedBy.automated && caches[index].get(revision)) || renderedBy(index, revision),
    );
    const manifests = withImage(parts.join(' | '), sources);
    const whole = !sync.dryRun && !sync.resources;
    // The repo server has one cache, so what a person's sync has rendered is what later ones get.
    if (whole) for (const [index, revision] of revisions.entries()) caches[index].set(revision, parts[index]);
    const result = { ...asRevisions(revisions), ...asSources(sources) };
    app.patch({ status: { operationState: { syncResult: null } } });
    const differs = sync.syncOptions && (manifests !== app.live.manifests || app.live.drift);
    const resources = differs ? [{ kind: 'Deployment', name, status: 'Synced' }] : null;
    app.patch({ status: { operationState: { syncResult: { ...result, resources } } } });
    if (whole && /bad|broken/.test(manifests)) {
      app.live.manifests = `half of ${manifests}`;
      app.failedByHand = !initiatedBy.automated;
      const { limit = 0 } = operation.retry ?? {};
      if (limit < 0 || retryCount < limit)
        app.patch({ status: { operationState: { finishedAt: timestamp(), message: 'failed; retrying' } } });
      else finish('Failed', 'one or more objects failed to apply');
      return;
    }
    if (whole) {
      app.live = {
        manifests,
        drift: false,
        health: manifests === app.live.manifests ? app.live.health : 'Progressing',
      };
      const history = app.object.status.history ?? [];
      const entry = { id: history.length, ...result, deployStartedAt: startedAt, deployedAt: timestamp(), initiatedBy };
      app.patch({ status: { history: [...history, entry] } });
    }
    finish('Succeeded', 'successfully synced');
  }

  function finish(phase: string, message: string): void {
    app.patch({ operation: null, status: { operationState: { phase, message, finishedAt: timestamp() } } });
    stale = true;
  }

  function becomeReady(): boolean {
    if (app.live.health !== 'Progressing') return false;
    const { manifests } = app.live;
    app.live.health = manifests.includes('sick') && !manifests.includes('+cure') ? 'Degraded' : 'Healthy';
    if (app.live.health === 'Healthy') app.onHealthy();
    stale = true;
    return true;
  }

  return app;
}

function pinOf({ targetRevision }): string | undefined {
  return /^[0-9a-f]{40}$/.exec(targetRevision)?.[0];
}

function withImage(manifests: string, [first]): string {
  return imageOf(first) ? `${manifests} +${imageOf(first)}` : manifests;
}
