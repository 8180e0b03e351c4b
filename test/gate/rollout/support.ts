import { dump as stringify } from 'js-yaml';
import { configOf } from '../../../lib/gate/config.js';
import { membershipOf, readRollouts } from '../../../lib/gate/rollout/definition.js';
import { cursorId } from '../../../lib/gate/table/cursor.js';
import { openStore } from '../../../lib/gate/table/store.js';
import { testContext } from '../../rig/context.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const MINUTE = 60_000;
export const REPO = 'acme/fleet';
export const [C1, C2, C3] = ['1', '2', '3'].map((digit) => `c${digit}`.repeat(20));

export const environment = (name: string) => ({ matchLabels: { environment: name } });

export const EXAMPLE = [
  { name: 'staging canary', selector: environment('staging'), maxTargets: 1 },
  { name: 'staging', selector: environment('staging'), maxParallel: 2 },
  { name: 'production canary', selector: environment('production'), maxTargets: 1, soak: '10m' },
  { name: 'production', selector: environment('production'), maxParallel: '25%' },
];

export function rolloutOf(stages: object[], name = 'web') {
  const text = stringify({ selector: { matchLabels: { app: 'web' } }, stages });
  return readRollouts([{ metadata: { name }, data: { 'rollout.yaml': text } }])[0];
}

export const synced = (at: number) => ({ outcome: 'synced', at, message: 'successfully synced' });

/** An Application in mode `sync` that Argo CD has synced to C1 and then C2. */
export function liveApp(name: string, status: object = {}, metadata: object = {}) {
  const annotations = { 'pathgate/mode': 'sync', 'argocd.argoproj.io/manifest-generate-paths': '.' };
  const initiatedBy = { automated: true, username: 'pathgate' };
  return {
    metadata: { name, namespace: 'argocd', uid: `uid-${name}`, annotations, ...metadata },
    spec: { source: { repoURL: `https://github.com/${REPO}`, path: `apps/${name}`, targetRevision: 'main' } },
    status: {
      sync: { status: 'Synced', revision: C2 },
      health: { status: 'Healthy' },
      history: [C1, C2].map((revision, id) => ({ id, revision, initiatedBy })),
      ...status,
    },
  };
}

/** The record of `liveApp(name)` after a change at C2. The name starts with its environment: `staging-1`. */
export function recordOf(name: string, target: object = {}, rest: object = {}) {
  const app = liveApp(name);
  const config = configOf(app, REFRESH_SETTINGS);
  return {
    v: 1,
    uid: config.uid,
    app: config.app,
    key: configKey(app, config),
    specDigest: specDigest(app, config.sources),
    seenAt: 0,
    mode: 'sync',
    sources: config.sources,
    ignore: [],
    rollouts: [],
    positions: [{ revision: C2, fingerprint: 'f2' }],
    target: {
      ...newTarget(config.uid, 1, 'changed', NOW - MINUTE),
      delivery: 'delivery-1',
      repo: REPO,
      commit: C2,
      files: ['base/web.yaml'],
      fileCount: 1,
      moved: [0],
      progress: { first: { historyId: 0, pins: [null] } },
      ...target,
    },
    ...rest,
  };
}

export function memberOf(rollouts, name: string, staging: object = {}, target: object = {}) {
  const labels = { app: 'web', environment: name.split('-')[0] };
  const membership = membershipOf([rollouts].flat(), 'sync', labels);
  return recordOf(name, { staging: { change: C2, ...staging }, ...target }, membership);
}

export function cursorAt(commit: string, changes: object = {}) {
  const head = { name: 'refs/heads/main', object: commit, commit };
  return {
    v: 1,
    repo: REPO,
    ref: 'main',
    head,
    recent: [],
    bases: [commit],
    settled: true,
    indexVersion: 1,
    ...changes,
  };
}

/** Fills a table as a sweep and a plan would have. */
export async function seed(table, records, { rollouts = [], cursor = cursorAt(C2), heartbeat = {} } = {}) {
  const store = openStore(table);
  await Promise.all(records.map((record) => store.records.update(record.uid, () => record)));
  for (const rollout of rollouts) {
    const members = records.filter((record) => record.rollouts.some((member) => member.rollout === rollout.name));
    await store.rollouts.update(rollout.name, () => ({ ...rollout, members: members.map(({ uid }) => uid) }));
  }
  await store.cursors.update(cursorId(cursor), () => cursor);
  await store.heartbeat.update(HEARTBEAT_ID, () => ({ v: 1, at: Date.now(), dryRun: false, ...heartbeat }));
}

/** A context for apply. `live` has the cluster's Applications by name, `holds` its holds, and `posted` the commit statuses. */
export function applyRig() {
  const posted = [];
  const live = new Map();
  const holds = [];
  const rig = testContext(
    {
      settings: { commitStatus: true },
      cluster: { getApplication: async (_, name) => live.get(name), listConfigMaps: async () => holds },
      statuses: { post: async (_, sha, status) => void posted.push({ sha, ...status }) },
    },
    NOW,
  );
  const { store } = rig;
  /** Changes a target and its staging, as apply would. */
  const change = (name: string, staging: object, target: object = {}) =>
    store.records.update(`uid-${name}`, (old) => ({
      ...old,
      target: { ...old.target, ...target, staging: { ...old.target.staging, ...staging } },
    }));
  return { ...rig, posted, live, holds, change };
}
