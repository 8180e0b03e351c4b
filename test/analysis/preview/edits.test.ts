import { expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { configMap, connectedScene, deployment, managed } from './connected.js';

const REPLICAS = { 'f:spec': { 'f:replicas': {} } };
const inContainer = (fields: object) => ({
  'f:spec': { 'f:template': { 'f:spec': { 'f:containers': { 'k:{"name":"web"}': fields } } } },
});
const SCALED = managed(deployment({ replicas: 5 }), REPLICAS);
const NEW_IMAGE = [deployment({ image: 'web:2' })];
const onDrift = (policy: string) => ({ annotations: { 'pathgate/on-drift': policy } });
const SELF_HEAL = { syncPolicy: { automated: { selfHeal: true } } };
const onEdits = (body: string): string[] => body.split('\n').filter((line) => /hand edits|drift on/i.test(line));

it.each([
  ['by default', {}, NEW_IMAGE, 'would stay'],
  ['where Git changes the field', {}, [deployment({ replicas: 2 })], 'overwritten**'],
  ['where Git takes its value', {}, [deployment({ replicas: 5 })], 'agree with'],
  ['with hold', onDrift('hold'), NEW_IMAGE, 'is `hold`'],
  ['with hold and nothing new', onDrift('hold'), [deployment()], 'would stay'],
  ['with revert', onDrift('revert'), NEW_IMAGE, 'overwritten**'],
  ['with revert and nothing new', onDrift('revert'), [deployment()], 'would stay'],
  ['with selfHeal', SELF_HEAL, NEW_IMAGE, 'overwritten**'],
  ['in mode refresh', { mode: 'refresh' }, [deployment()], 'overwritten**'],
  ['without auto-sync', { autoSync: false }, NEW_IMAGE, 'auto-sync is off'],
])('one line gives the fate of a hand edit %s', async (_, cart, manifests, words) => {
  const scene = await connectedScene({ cart }, [deployment()]);
  await scene.drifted(SCALED);
  expect(onEdits(await scene.propose({ cart: manifests }))).toEqual([
    expect.stringContaining(`${words}: \`Deployment/web spec.replicas\``),
  ]);
});

it('an edit that cannot be kept makes the change wait, and says why', async () => {
  const scene = await connectedScene({ cart: {} }, [deployment(), configMap({})]);
  await scene.drifted({ group: '', kind: 'ConfigMap', namespace: 'cart', name: 'settings' });
  expect(onEdits(await scene.propose({ cart: [...NEW_IMAGE, configMap({})] }))).toEqual([
    expect.stringMatching(/would wait.*`ConfigMap\/settings, as a sync creates a deleted resource again`$/),
  ]);
});

it("an autoscaler's edit gets neither a line nor a warning", async () => {
  const scene = await connectedScene({ cart: onDrift('hold') }, [deployment()]);
  await scene.drifted(managed(deployment({ replicas: 5 }), REPLICAS, 'kube-controller-manager'));
  const body = await scene.propose({ cart: NEW_IMAGE });
  expect([onEdits(body), body.includes('image: web:2')]).toEqual([[], true]);
});

it('a branch that is behind does not seem to undo what was deployed since', async () => {
  const scene = await connectedScene({ cart: {} }, [deployment({ env: { A: '1', B: '1' } })]);
  const pull = scene.open({ cart: [deployment({ image: 'web:2', env: { A: '1', B: '2' } })] });
  scene.merge({ cart: [deployment({ replicas: 2, env: { A: '2', B: '1', C: '1' } }), configMap({ a: '1' })] });
  await scene.sync('cart');
  const env = Object.fromEntries(['A', 'B', 'C'].map((name) => [`k:{"name":"${name}"}`, { 'f:value': {} }]));
  const fields = { 'f:spec': { 'f:replicas': {}, ...inContainer({ 'f:env': env })['f:spec'] } };
  await scene.drifted(
    managed(deployment({ replicas: 5, env: { A: '9', B: '9', C: '9' } }), fields),
    managed(configMap({ a: '9' }), { 'f:data': { 'f:a': {} } }),
  );
  const body = await scene.commentOn(pull);
  expect(onEdits(body).map((line) => line.match(/overwritten|stay|replicas|env\[\w\]|data\.a/g))).toEqual([
    ['overwritten', 'env[B]'],
    ['stay', 'replicas', 'env[A]', 'env[C]', 'data.a'],
  ]);
  expect(body).not.toMatch(/^[-+] +replicas/m);
});

it('where the edits cannot be read, the diff and a warning remain', async () => {
  const scene = await connectedScene({ cart: {} }, [deployment()]);
  await scene.drifted();
  scene.argo.live = new UnavailableError('Argo CD has no comparison to show.');
  const body = await scene.propose({ cart: NEW_IMAGE });
  expect(onEdits(body)).toEqual([
    expect.stringContaining('would keep, overwrite or wait for drift on ConfigMap/cart'),
    '- Its hand edits are not known, as `Argo CD has no comparison to show.`',
  ]);
  expect(body).toContain('image: web:2');
});
