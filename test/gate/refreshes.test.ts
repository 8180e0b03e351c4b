import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { handleDecisions } from '../../lib/gate/dispatch.js';
import { startPipeline } from './harness.js';

const REFRESH = 'argocd.argoproj.io/refresh';
const change = (name: string, text = 'new') => ({ [`apps/${name}/cm.yaml`]: text });
const refreshOn = async ({ application }) => (await application('cart')).metadata.annotations[REFRESH];
const failsWith = (message: string) => ({
  metadata: { annotations: { [REFRESH]: null } },
  status: { sync: { status: 'Unknown' }, conditions: [{ type: 'ComparisonError', message }] },
});

describe("a permit's refresh", () => {
  it.each([
    ['normal', 'with no paths annotation', null, {}],
    ['hard', 'beside a paths annotation', '.', {}],
    ['hard', 'after a failure to render', null, failsWith('the chart is away')],
    ['hard', 'if a person has asked for that', null, { metadata: { annotations: { [REFRESH]: 'hard' } } }],
  ])('is %s %s', async (type, _, paths, patch) => {
    const pipeline = await startPipeline({ cart: { paths } });
    await pipeline.edit('cart', patch);
    const commit = await pipeline.pushed(change('cart'));
    expect([await pipeline.permit('cart'), await refreshOn(pipeline)]).toEqual([commit, type]);
  });

  it('is repeated, and hard, if Argo CD answers with an error from its cache', async () => {
    const pipeline = await startPipeline({ cart: { paths: null } });
    await pipeline.pushed(change('cart'));
    await pipeline.edit('cart', failsWith('Manifest generation error (cached): the chart is away'));
    await pipeline.drain(1);
    expect(await refreshOn(pipeline)).toBe('hard');
  });

  it('does not hold back the permit for the next commit', async () => {
    const { pushed, permit } = await startPipeline({ cart: { paths: null } });
    await pushed(change('cart'));
    const commit = await pushed(change('cart', 'newer'));
    expect(await permit('cart')).toBe(commit);
  });
});

describe('a change to an Application with drift', () => {
  /** Handles what a push queues as one batch. Argo CD ends its refresh at the third read after the request. */
  async function handled(names: string[], isIdle: () => boolean, atThirdRead?: () => never) {
    const argo = { manifests: async () => [], managedResources: async () => [] };
    const pipeline = await startPipeline({ cart: { paths: null }, mail: { paths: null } }, { wiring: { argo } });
    const { broker, context, cluster, faults } = pipeline;
    for (const name of names) await pipeline.drift(name);
    await pipeline.sweep();
    await pipeline.deliver(pipeline.push(Object.assign({}, ...names.map((name) => change(name)))));
    const take = (name: string) => broker.take(({ queue }) => queue === name, 10);
    await pipeline.handlers.pushes(take('pushes'));

    let reads = 0;
    faults.cluster.getApplication = async (namespace, name) => {
      if (name === 'cart' && (await refreshOn(pipeline)) && ++reads === 3) {
        atThirdRead?.();
        const sync = { revision: pipeline.repository.head() };
        const operationState = { finishedAt: '2020-01-01T00:00:00Z' };
        const status = { sync, operationState, reconciledAt: '2020-01-02T00:00:00Z' };
        await pipeline.edit(name, { metadata: { annotations: { [REFRESH]: null } }, status });
      }
      return cluster.getApplication(namespace, name);
    };
    await handleDecisions(context, take('decisions'), isIdle);
    const writes = (await pipeline.cache('cart')).decision.writes.map(({ kind }) => kind);
    return { writes, reads, requeued: broker.held.filter(({ queue }) => queue === 'waits').length };
  }

  it('goes on as soon as the refresh has ended, with no requeue', async () => {
    expect(await handled(['cart'], () => true)).toEqual({ writes: ['refresh', 'settle'], reads: 3, requeued: 0 });
  });

  it('is requeued at once if its batch has other work', async () => {
    expect(await handled(['cart', 'mail'], () => true)).toEqual({ writes: ['refresh'], reads: 0, requeued: 2 });
  });

  it('gives way to work that comes meanwhile', async () => {
    const answers = [true, false];
    expect(await handled(['cart'], () => answers.shift())).toEqual({ writes: ['refresh'], reads: 1, requeued: 1 });
  });

  it('is requeued if the cluster goes away meanwhile', async () => {
    function fail(): never {
      throw new UnavailableError('away');
    }
    expect(await handled(['cart'], () => true, fail)).toEqual({ writes: ['refresh'], reads: 3, requeued: 1 });
  });
});
