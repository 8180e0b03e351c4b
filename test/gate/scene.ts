import { configOf } from '../../lib/gate/config.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';

// One Application, as the pure decisions see it.

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const [A, B, C] = ['a', 'b', 'c'].map((digit) => digit.repeat(40));
export const ADMIN = { username: 'admin' };
export const PATHGATE = { automated: true, username: 'pathgate' };
export const AUTO_SYNC = { automated: true };

export const secondsAgo = (seconds: number): string => new Date(NOW - seconds * 1000).toISOString();
export const sourceAt = (targetRevision: string) => ({
  repoURL: 'https://github.com/acme/fleet',
  path: 'apps/cart',
  targetRevision,
});

export const historyOf = (...entries: [revision: string, initiatedBy: object, ago?: number][]) =>
  entries.map(([revision, initiatedBy, ago = 600], id) => ({ id, revision, initiatedBy, deployedAt: secondsAgo(ago) }));

export function finished(phase: string, revision: string, initiatedBy: object, sync: object = {}) {
  const operation = { sync: { revision, ...sync }, initiatedBy };
  return { phase, operation, syncResult: { revision }, startedAt: secondsAgo(61), finishedAt: secondsAgo(60) };
}

/** With a `pin`, it tracks `main`. */
export function cart(mode: 'pin' | 'sync', status: object, pin?: string) {
  const annotations = {
    'pathgate/mode': mode,
    'argocd.argoproj.io/manifest-generate-paths': '.',
    ...(pin && { 'pathgate/track': 'main' }),
  };
  return {
    metadata: { name: 'cart', namespace: 'argocd', uid: 'uid-cart', annotations },
    spec: { source: sourceAt(pin ?? 'main'), syncPolicy: { automated: { enabled: mode === 'pin' } } },
    status,
  };
}

/** The record after a sweep. */
export const swept = (app, stored?) => onConfig(stored, app, configOf(app, REFRESH_SETTINGS), NOW);

/** Its target is at `revision`, and no other commit has the same files. */
export function situationOf(app, revision: string, target: object = {}) {
  const record = swept(app);
  return {
    app,
    config: configOf(app, REFRESH_SETTINGS),
    record: {
      ...record,
      positions: [{ revision, fingerprint: 'f' }],
      target: { ...record.target, end: undefined, ...target },
    },
    now: NOW,
    hasTargetContent: (_, other) => other === revision,
    isAheadOfTarget: () => false,
    hasSameFiles: (_, one, other) => one === other,
  };
}
