import { mergePatch } from '../../lib/core/merge-patch.js';
import type { ModelGit } from './git.js';

// Argo CD as the cluster tests measure it, traps included, for one Application. A manifest is a word:
// `broken…` fails to render, `bad…` fails to sync, `sick…` goes Degraded, and `…!` is missed by Argo CD's path diff.

export type ModelApp = ReturnType<typeof modelApp>;

export interface AppOptions {
  name: string;
  mode: 'pin' | 'sync' | 'refresh';
  usesBase: boolean;
  ref: string;
  retryLimit: number;
  labels?: Record<string, string>;
}

const REFRESH = 'argocd.argoproj.io/refresh';
const RETRY_AFTER_MS = 5000;
const same = (a, b): boolean => JSON.stringify(a) === JSON.stringify(b);

export function modelApp(git: ModelGit, clock: { now(): number }, options: AppOptions) {
  const { name, mode, usesBase, ref, retryLimit, labels } = options;
  const automated = mode === 'sync' ? { enabled: false } : { selfHeal: false };
  const annotations = {
    'pathgate/mode': mode,
    'argocd.argoproj.io/manifest-generate-paths': usesBase ? '.;/base' : '.',
  };
  const timestamp = (): string => new Date(clock.now()).toISOString().replace(/\.\d+Z/, 'Z');
  /** Manifests by revision, as the repo server keeps them. */
  const cache = new Map<string, string>();
  let reconciling: { spec; refresh?: string; revision: string } | undefined;
  let stale = true;

  const app = {
    ...options,
    object: {
      metadata: { name, namespace: 'argocd', uid: `uid-${name}`, resourceVersion: '1', annotations, labels },
      spec: {
        source: { repoURL: 'https://github.com/acme/fleet.git', path: `apps/${name}`, targetRevision: ref },
        syncPolicy: { automated, retry: { limit: retryLimit } },
      },
      status: {},
    },
    /** What runs in the cluster. */
    live: { manifests: '', drift: false, health: 'Missing' },
    /** Every operation that the controller has started. */
    started: [],
    /** Manifests that have run and been Healthy. */
    proven: new Set<string>(),

    rendered(revision: string): string {
      const files = git.files(revision);
      return [files[`apps/${name}/manifest`], ...(usesBase ? [files['base/manifest']] : [])].join(' ');
    },
    watched: (revision: string): string => `${app.rendered(revision)} ${git.files(revision)[`apps/${name}/README`]}`,
    pin: (): string | undefined => /^[0-9a-f]{40}$/.exec(app.object.spec.source.targetRevision)?.[0],
    patch(change): void {
      const merged = mergePatch(app.object, change);
      if (same(merged, app.object)) return;
      app.object = mergePatch(merged, {
        metadata: { resourceVersion: `${Number(merged.metadata.resourceVersion) + 1}` },
      });
    },
    drift(): void {
      app.live.drift = true;
      stale = true;
    },
    /** As Argo CD's API server does it. False if another operation is set. */
    startOperation(operation): boolean {
      if (app.object.operation) return false;
      app.patch({ operation, status: { operationState: null } });
      return true;
    },
    poll: (): boolean => beginReconcile(true),
    /** One small step of the controller, so that others can get in between. False if it has nothing to do. */
    step(reconcileFirst: boolean): boolean {
      const reconcile = () => finishReconcile() || beginReconcile(false);
      return (reconcileFirst ? reconcile() || operate() : operate() || reconcile()) || becomeReady();
    },
  };

  function beginReconcile(polling: boolean): boolean {
    const { spec, status, metadata } = app.object;
    const refresh = metadata.annotations[REFRESH];
    const resolves =
      polling ||
      refresh ||
      !same(status.sync?.comparedTo.source, spec.source) ||
      (status.sync.status === 'Unknown' && stale);
    if (reconciling || !(resolves || stale)) return false;
    reconciling = { spec, refresh, revision: resolves ? (app.pin() ?? git.head()) : status.sync.revision };
    stale = false;
    return true;
  }

  function manifestsAt(revision: string, hard: boolean): string {
    const previous = app.object.status.sync?.revision;
    const truth = app.rendered(revision);
    const gated = mode === 'sync' || app.pin();
    const overlooked = gated && cache.has(previous) && truth.includes('!') && !cache.get(previous)?.includes('broken');
    if (hard || !cache.has(revision)) cache.set(revision, !hard && overlooked ? cache.get(previous) : truth);
    return cache.get(revision);
  }

  function finishReconcile(): boolean {
    if (!reconciling) return false;
    const { spec, refresh, revision } = reconciling;
    reconciling = undefined;
    const manifests = manifestsAt(revision, refresh === 'hard');
    const broken = manifests.includes('broken');
    const inSync = manifests === app.live.manifests && !app.live.drift;
    const verdict = inSync ? 'Synced' : 'OutOfSync';
    if (!broken && !inSync && mode !== 'sync') autoSync(spec, revision);
    app.patch({
      // This also erases a request that was made since the reconcile began.
      ...(refresh && { metadata: { annotations: { [REFRESH]: null } } }),
      status: {
        sync: {
          status: broken ? 'Unknown' : verdict,
          revision: broken ? spec.source.targetRevision : revision,
          comparedTo: { source: spec.source },
        },
        conditions: broken ? [{ type: 'ComparisonError', message: 'does not render' }] : null,
        resources: [{ kind: 'Deployment', name, status: verdict }],
        health: { status: app.live.health },
        reconciledAt: timestamp(),
      },
    });
    return true;
  }

  function autoSync({ source }, revision: string): void {
    const result = app.object.status.operationState?.syncResult;
    if (result?.revision === revision && same(result.source, source)) return;
    app.startOperation({ sync: { source, revision }, initiatedBy: { automated: true }, retry: { limit: retryLimit } });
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
    const { revision, source = app.object.spec.source, dryRun, resources } = operation.sync;
    const manifests = (operation.initiatedBy.automated && cache.get(revision)) || app.rendered(revision);
    const whole = !dryRun && !resources;
    app.patch({ status: { operationState: { syncResult: { revision, source } } } });
    if (whole && /bad|broken/.test(manifests)) {
      app.live.manifests = `half of ${manifests}`;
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
      const entry = {
        id: history.length,
        revision,
        source,
        deployStartedAt: startedAt,
        deployedAt: timestamp(),
        initiatedBy: operation.initiatedBy,
      };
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
    app.live.health = app.live.manifests.includes('sick') ? 'Degraded' : 'Healthy';
    if (app.live.health === 'Healthy') app.proven.add(app.live.manifests);
    stale = true;
    return true;
  }

  return app;
}
