// For each promise, a fault that must break it.

import type { PROMISES } from './promises.js';
import type { Hooks } from './world.js';

const isPermit = (patch): boolean =>
  patch.status?.operationState?.operation?.info?.some(({ name }) => name === 'pathgate/permit');

const guardWithout = (field: string): Hooks => ({ guardSpec: ({ [field]: _, ...spec }) => spec });

const misreading = (text: string | RegExp, instead: string): Hooks => ({
  application: (app) => JSON.parse(JSON.stringify(app).replace(text, instead)),
});

export const SABOTAGES: Record<keyof typeof PROMISES, Hooks> = {
  unrelated: misreading('"annotations":{', '"annotations":{"pathgate/paths":"annotation",'),
  drift: guardWithout('repositories'),
  keeps: { patch: (patch) => (patch.operation && patch.spec ? { ...patch, spec: {} } : patch) },
  noop: {
    manifests: (manifests, revisions) => [...manifests, { kind: 'Stamp', metadata: { name: revisions.join() } }],
  },
  waits: misreading('"pathgate/on-drift":"hold"', '"other":""'),
  arrives: { patch: (patch) => (isPermit(patch) ? { status: patch.status } : patch) },
  rollback: misreading(/pathgate.roll|rolled-back/g, 'other'),
  untouched: { patch: (patch) => ({ ...patch, spec: { project: 'other' } }) },
  held: guardWithout('holds'),
  staged: guardWithout('rollouts'),
  halts: misreading(/Degraded/g, 'Progressing'),
  outage: { guardSpec: (spec) => ({ ...spec, aliveUntil: '2999-01-01' }) },
};
