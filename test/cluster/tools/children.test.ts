import { isDeepStrictEqual } from 'node:util';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { manifest, yaml } from '../../analysis/doctor/support.js';
import { inCluster, outcomes, twoCommits } from '../../analysis/support.js';
import { inRoot, render } from './render.js';

const child = (name, targetRevision = '1.0.0') =>
  yaml({
    ...manifest({ name }),
    metadata: { name, namespace: 'argocd' },
    spec: { source: { repoURL: 'https://charts.example.com', chart: name, targetRevision } },
  });
const bump = (value) => yaml([{ op: 'replace', path: '/spec/source/targetRevision', value }]);
const merge = (name, targetRevision) =>
  yaml({ ...manifest(), metadata: { name, namespace: 'argocd' }, spec: { source: { targetRevision } } });
const target = (name) => ({ kind: 'Application', name });
const base = (...resources) => ({ 'base/kustomization.yaml': yaml({ resources }) });
const overlay = (fields) => ({ 'root/kustomization.yaml': yaml({ resources: ['../base'], ...fields }) });

const KUSTOMIZE = {
  ...overlay({}),
  ...base('db.yaml', 'queue.yaml'),
  'base/db.yaml': child('db'),
  'base/queue.yaml': child('queue'),
  'base/spare.yaml': child('spare'),
};
const DB = { 'base/db.yaml': child('db', '2.0.0') };
const HELM = {
  'root/Chart.yaml': 'apiVersion: v2\nname: root\nversion: 1.0.0\n',
  'root/values.yaml': 'version: 1.0.0',
  'root/templates/db.yaml': child('db', '{{ .Values.version }}'),
  'root/templates/queue.yaml': child('queue'),
};

/** What the real tool does to the children, and what pathgate says of a cluster that runs the first commit. */
async function judged(files, change) {
  const command = inRoot(files['root/Chart.yaml'] ? 'helm template root' : 'kustomize build root');
  const [before, after] = await Promise.all(
    [files, { ...files, ...change }].map(async (some) => {
      const objects = loadAll(await render(some, command)).filter((one) => one?.kind === 'Application');
      return new Map(objects.map((one) => [one.metadata.name, one]));
    }),
  );
  const real = [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => !isDeepStrictEqual(before.get(name), after.get(name)))
    .map((name) => [name, !before.has(name) ? 'created' : after.has(name) ? 'changed' : 'deleted']);
  expect(real).not.toEqual([]);
  const live = [...before.values()].map((one) => ({ ...one, metadata: { ...one.metadata, uid: one.metadata.name } }));
  const { preview } = await twoCommits(files, change);
  const result = await preview(inCluster([manifest({ name: 'root', paths: null, source: { path: 'root' } }), ...live]));
  const { root, ...said } = outcomes(result);
  return { real: Object.fromEntries(real), said, codes: result.warnings.map(({ code }) => code) };
}

const patchFile = (patch, text) => ({ ...KUSTOMIZE, ...overlay(patch), 'root/patch.yaml': text });

test.for([
  ['an edited resource', KUSTOMIZE, DB],
  ['an edited list of resources', KUSTOMIZE, base('db.yaml', 'spare.yaml')],
  ['a prefix', { ...KUSTOMIZE, ...overlay({ namePrefix: 'prod-' }) }, { ...DB, ...base('db.yaml', 'spare.yaml') }],
  ['a new inline patch', KUSTOMIZE, overlay({ patches: [{ target: target('db'), patch: bump('2.0.0') }] })],
  [
    'a file of operations',
    patchFile({ patches: [{ target: target('db'), path: 'patch.yaml' }] }, bump('1.1.0')),
    { 'root/patch.yaml': bump('2.0.0') },
  ],
  [
    'a file to merge',
    patchFile({ patchesStrategicMerge: ['patch.yaml'] }, merge('queue', '1.1.0')),
    { 'root/patch.yaml': merge('queue', '2.0.0') },
  ],
  ['a template without actions', HELM, { 'root/templates/queue.yaml': child('queue', '2.0.0') }],
])('the children that change are those of the real tool, for %s', async ([, files, change]) => {
  const { real, said, codes } = await judged(files, change);
  expect([said, codes]).toEqual([real, []]);
});

const versions = (db) => yaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'versions' }, data: { db } });
const REPLACED = {
  ...KUSTOMIZE,
  'root/versions.yaml': versions('1.1.0'),
  ...overlay({
    resources: ['../base', 'versions.yaml'],
    replacements: [
      {
        source: { kind: 'ConfigMap', fieldPath: 'data.db' },
        targets: [{ select: target('db'), fieldPaths: ['spec.source.targetRevision'] }],
      },
    ],
  }),
};
const TWICE = {
  ...KUSTOMIZE,
  ...overlay({ resources: ['../eu', '../us'] }),
  'eu/kustomization.yaml': yaml({ resources: ['../base'], namePrefix: 'eu-' }),
  'us/kustomization.yaml': yaml({ resources: ['../base'], namePrefix: 'us-' }),
};

test.for([
  ['a patch of all', KUSTOMIZE, overlay({ patches: [{ target: { kind: 'Application' }, patch: bump('2.0.0') }] })],
  ['new labels', KUSTOMIZE, overlay({ labels: [{ pairs: { team: 'a' } }] })],
  ['a replacement', REPLACED, { 'root/versions.yaml': versions('2.0.0') }],
  ['a base that is used twice', TWICE, DB],
  ["a chart's values", HELM, { 'root/values.yaml': 'version: 2.0.0' }],
])('pathgate says that it cannot tell, and names no child wrongly, for %s', async ([, files, change]) => {
  const { real, said, codes } = await judged(files, change);
  expect(real).toMatchObject(said);
  expect(codes).toEqual(['children-unknown']);
});
