import { describe, expect, it } from 'vitest';
import { ForbiddenError } from '../../lib/common/errors.js';
import { startPipeline } from './harness.js';

const CLOSED = {
  spec: { syncWindows: [{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] }] },
};

/** `cart` has its permit, and Argo CD has compared it and started no sync. Its controller runs in `gitops`. */
async function awaitingSync(getProject) {
  const pipeline = await startPipeline({ cart: {} });
  pipeline.faults.cluster.getProject = getProject;
  await pipeline.edit('cart', { status: { controllerNamespace: 'gitops' } });
  await pipeline.pushed({ 'apps/cart/cm.yaml': 'new' });
  await pipeline.compare('cart');
  await pipeline.drift('cart');
  await pipeline.sweep();
  return pipeline;
}

describe('an Argo CD in another namespace than the settings say', () => {
  const onlyIn = (where, project) => async (namespace) => {
    if (namespace !== where) throw new ForbiddenError(`pathgate may not get appprojects in ${namespace}`);
    return project;
  };

  it('is reported', async () => {
    const { logs } = await awaitingSync(onlyIn('gitops', { spec: {} }));
    expect(logs).toContainEqual(expect.objectContaining({ level: 'warn', found: 'gitops', expected: 'argocd' }));
    expect(logs.find(({ found }) => found).fix).toMatch(/to gitops\b/);
  });

  it("is not reported where the project lies beside the Application, as with EKS's managed Argo CD", async () => {
    const { logs } = await awaitingSync(onlyIn('argocd', { spec: {} }));
    expect(logs.filter(({ found }) => found)).toEqual([]);
  });

  it.each(['gitops', 'argocd'])('has its windows read from the project in %s', async (namespace) => {
    const { explain } = await awaitingSync(onlyIn(namespace, CLOSED));
    expect(await explain('cart')).toMatchObject({ state: 'waiting', blocker: 'sync-window' });
  });

  it('is a problem if the project can be read in neither', async () => {
    const { explain } = await awaitingSync(onlyIn('argocd', undefined));
    expect((await explain('cart')).problems).toMatchObject([{ code: 'forbidden' }]);
  });
});

it('gives no permit before the window opens if changes wait for drift, which may come meanwhile', async () => {
  const pipeline = await startPipeline({ cart: { annotations: { 'pathgate/on-drift': 'hold' } } });
  pipeline.faults.cluster.getProject = async () => CLOSED;
  const commit = await pipeline.pushed({ 'apps/cart/cm.yaml': 'new' });
  expect([await pipeline.permit('cart'), (await pipeline.explain('cart')).blocker]).toEqual([undefined, 'sync-window']);
  pipeline.faults.cluster.getProject = async () => ({ spec: {} });
  await pipeline.sweep();
  expect(await pipeline.permit('cart')).toBe(commit);
});
