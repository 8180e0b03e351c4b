// Cases that the model of an apply cannot show. Each has what a real API server and Argo CD 3.4.3 recorded or did.
import { expect, test } from 'vitest';
import { editName } from '../../lib/drift/edits.js';
import { judgeEdits, rulesFor } from '../../lib/drift/keep.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const RECORD = { 'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } } };
const byArgo = (fieldsV1: object) => ({ manager: 'argocd-controller', operation: 'Apply', fieldsV1 });
const byPerson = (fieldsV1: object) => ({ manager: 'kubectl-client-side-apply', operation: 'Update', fieldsV1 });

/** Under server-side apply. Each version is a spec, and `applied` is the one that a person gave to kubectl apply. */
function judged({ group = '', deployed, target = deployed, live, applied = undefined, managedFields }) {
  const annotations = applied && { [LAST_APPLIED]: JSON.stringify({ spec: applied }) };
  const resource = { group, kind: 'Pod', namespace: 'shop', name: 'web' };
  const edits = judgeEdits({
    app: { spec: { syncPolicy: { syncOptions: ['ServerSideApply=true'] } } },
    deployed: [() => ({ spec: deployed })],
    target: () => ({ spec: target }),
    resources: [{ ...resource, live: { metadata: { annotations, managedFields }, spec: live } }],
  });
  return { fates: edits.map((edit) => `${editName(edit)} ${edit.fate}`), pointers: rulesFor(edits)[0]?.jsonPointers };
}

test.for([
  ['as a server-side sync leaves it', [byArgo({ ...RECORD, 'f:spec': { 'f:priority': {} } })]],
  ['after that person has applied again', [byArgo({ 'f:spec': { 'f:priority': {} } }), byPerson(RECORD)]],
])('a field of a kubectl apply that Argo CD has taken over is still an edit, %s', ([, managedFields]) => {
  const versions = { deployed: { priority: 1 }, live: { priority: 5 }, managedFields };
  const pointers = ['/spec/priority', '/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration'];
  expect(judged({ ...versions, applied: { priority: 5 } })).toEqual({
    fates: ['Pod/web spec.priority kept'],
    pointers,
  });
  // The API server puts its default in the place of a field that was left out.
  expect(judged({ ...versions, applied: {} }).fates).toEqual(['Pod/web spec.priority kept']);
  expect(judged({ ...versions, applied: { priority: 1 } }).fates).toEqual([]);
});

test('a removed part is an edit although Argo CD still manages a zero in it, and not if it manages the rest', () => {
  const versions = { deployed: { probe: { port: 80, delay: 0 } }, live: {} };
  const managing = (fields: object) => [byArgo({ 'f:spec': { 'f:probe': fields } })];
  expect(judged({ ...versions, managedFields: managing({ 'f:delay': {} }) }).fates).toEqual([
    'Pod/web spec.probe kept',
  ]);
  expect(judged({ ...versions, managedFields: managing({ 'f:delay': {}, 'f:port': {} }) }).fates).toEqual([]);
});

test('a list that Git spells as null is kept whole, or not at all', () => {
  const [own, added] = [{ name: 'own' }, { name: 'added' }];
  const managedFields = [byPerson({ 'f:spec': { 'f:volumes': { 'k:{"name":"added"}': { '.': {} } } } })];
  const target = { volumes: null };
  expect(judged({ deployed: target, live: { volumes: [added] }, managedFields }).pointers).toEqual(['/spec/volumes']);
  expect(
    judged({ deployed: { volumes: [own] }, target, live: { volumes: [own, added] }, managedFields }).fates,
  ).toEqual(['Pod/web spec.volumes[added] lost']);
});

test('a key that was added to a map needs a rule once Git drops that map', () => {
  const managedFields = [byPerson({ 'f:spec': { 'f:data': { 'f:added': {} } } })];
  const versions = { group: 'example.com', deployed: { data: { own: 1 } }, live: { data: { own: 1, added: 2 } } };
  expect(judged({ ...versions, managedFields }).pointers).toBeUndefined();
  expect(judged({ ...versions, target: {}, managedFields }).pointers).toEqual(['/spec/data/added']);
});
