// The random histories trust a copy of the guard's policy. Here the real one judges the same auto-syncs.

import { afterAll, beforeAll, expect, test } from 'vitest';
import { mergePatch } from '../../lib/common/merge-patch.js';
import { playBundled } from '../model/bundle.js';
import { admit, findingIn } from '../model/guard.js';
import { type Kubernetes, startKubernetes } from '../rig/kubernetes.js';
import { waitUntil } from '../rig/wait.js';
import { install } from './guard/scene.js';

const SEEDS = 300;
const RULES = [
  'unserved',
  'held',
  'permitted',
  'keeps edits',
  'first sync',
  'rolled back',
  'staged',
  'self-heal or edit',
  'away',
  'no permit',
];

let kubernetes: Kubernetes;
beforeAll(async () => {
  kubernetes = await startKubernetes({ hasRights: false, validated: [] });
  await install({ kubernetes });
});
afterAll(() => kubernetes?.stop());

/** The API server's clock is not the model's. */
function settingsOf({ lastSweep, steeredAt, aliveUntil, holds = [], pause, ...spec }, now: number) {
  const isAlive = now <= Date.parse(aliveUntil);
  return {
    ...spec,
    aliveUntil: isAlive ? '2999-01-01T00:00:00Z' : '2000-01-01T00:00:00Z',
    pause: pause && { ...pause, changedAt: 0 },
    holds: holds.map(({ applications }) => ({ applications, note: '' })),
  };
}

/** One of each kind, by the settings that they were judged under. */
async function admissions() {
  const kinds = new Map();
  function onAdmission(admission): void {
    const { app, operation, rule, refusal, spec, now } = admission;
    const { sync, operationState } = app.status;
    const notes = operationState?.operation.info?.map(({ name }) => name);
    const features = [
      sync?.status,
      notes,
      operationState?.operation.sync?.dryRun,
      operation.sync.resources,
      app.spec.syncPolicy,
    ];
    const kind = JSON.stringify([
      rule,
      Boolean(refusal),
      findingIn(refusal)?.slice(0, 6),
      Boolean(app.spec.sources),
      features,
    ]);
    kinds.set(kind, { ...admission, settings: JSON.stringify(settingsOf(spec, now)) });
  }
  await playBundled({ first: 0, count: SEEDS, withAdmissions: true }, 1, (played) =>
    played.admissions.forEach(onAdmission),
  );
  return [...kinds.values()].sort((a, b) => (a.settings < b.settings ? -1 : 1));
}

/** Too rare for these seeds: a revert that Argo CD showed as Synced while the sync of the change still ran. */
function withLaggingStatus(all) {
  const admission = all.find(
    ({ rule, app }) =>
      rule === 'no permit' &&
      app.spec.source &&
      app.status.sync.status === 'Synced' &&
      !app.status.operationState.operation.info &&
      !app.status.operationState.operation.sync.dryRun,
  );
  const { app, spec, now } = admission;
  const operation = { ...admission.operation, sync: { revision: 'revert' } };
  const status = { sync: { revision: 'revert' }, reconciledAt: app.status.operationState.finishedAt };
  const lagging = mergePatch(app, { status });
  const { refusal } = admit(lagging, operation, spec, now);
  expect([typeof refusal, findingIn(refusal)]).toEqual(['string', undefined]);
  return [...all, { ...admission, app: lagging, operation, refusal }];
}

/** For each rule and verdict, the same auto-sync of an Application whose branch a hydrator writes. */
function withHydrators(all) {
  const plain = all.filter(({ app }) => app.spec.source && !app.spec.source.kustomize);
  const kinds = new Map(plain.map((one) => [`${one.rule} ${Boolean(one.refusal)}`, one]));
  const chosen = new Set(kinds.values());
  return all.flatMap((admission) => {
    if (!chosen.has(admission)) return admission;
    const { app, operation, spec, now, rule, refusal } = admission;
    const { repoURL, path, targetRevision } = app.spec.source;
    const sourceHydrator = {
      drySource: { repoURL, path: 'dry', targetRevision: 'dry' },
      syncSource: { path, targetBranch: targetRevision },
    };
    const hydrated = mergePatch(app, { spec: { source: null, sourceHydrator } });
    expect(admit(hydrated, operation, spec, now)).toEqual({ rule, refusal });
    return [admission, { ...admission, app: hydrated }];
  });
}

function refusalOf(name: string, operation: object): Promise<string | undefined> {
  const path = `/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/${name}?dryRun=All`;
  return kubernetes.request('PATCH', path, { operation }).then(
    () => undefined,
    ({ message }) => JSON.parse(message.slice(message.indexOf('{'))).message,
  );
}

/** The API server sees new settings a moment late, so they carry a hold by which they can be told. */
async function useSettings(spec, { operation }, mark: string): Promise<void> {
  const { metadata, spec: before } = await kubernetes.get('Guard', 'default');
  const served = { namespaces: ['argocd'], repositories: [] };
  const holds = [...spec.holds, { applications: ['marker'], note: mark }];
  const erased = Object.fromEntries(Object.keys(before).map((key) => [key, null]));
  await kubernetes.patch('Guard', metadata.name, {
    spec: { ...erased, ...served, ...spec, holds, repositories: [...(spec.repositories ?? []), 'marker'] },
  });
  await waitUntil('the settings to be in force', async () => (await refusalOf('marker', operation))?.includes(mark));
}

test("the model's guard decides as the real one, and says the same of drift", async () => {
  const all = withHydrators(withLaggingStatus(await admissions()));
  expect(new Set(all.map(({ rule }) => rule))).toEqual(new Set(RULES));
  expect(new Set(all.filter(({ app }) => app.spec.sourceHydrator).map(({ rule }) => rule))).toEqual(new Set(RULES));
  const marker = {
    metadata: { name: 'marker', annotations: { 'pathgate/mode': 'guard' } },
    spec: { source: { repoURL: 'marker' } },
  };
  await kubernetes.create({ kind: 'Application', ...marker });

  for (const [at, admission] of all.entries()) {
    const { app, operation, refusal, settings } = admission;
    if (settings !== all[at - 1]?.settings) await useSettings(JSON.parse(settings), admission, ` (settings ${at})`);
    const { name, labels, annotations } = app.metadata;
    await kubernetes.create({ ...app, kind: 'Application', metadata: { name, labels, annotations } });
    const real = await refusalOf(name, operation);
    await kubernetes.delete('Application', name);
    const outline = (said: string | undefined) =>
      said && { finding: findingIn(said), isHeld: said.includes('is held') };
    expect(outline(real), `${real}\n${JSON.stringify(admission)}`).toEqual(outline(refusal));
  }
  console.log(`${all.length} kinds of auto-sync`);
});
