import { describe, expect, it } from 'vitest';
import { ForbiddenError, UnavailableError } from '../../../lib/common/errors.js';
import { MINUTE, startFleet } from '../../rig/fleet.js';
import { startOperator } from '../../rig/operator.js';
import { startPipeline } from '../harness.js';
import { FOLDERS, setScene } from '../sets/scene.js';
import { BOTH, CLUSTER, statusWith, TABLE, VIEWS } from './support.js';

const failing = (error: Error) => () => Promise.reject(error);
const causesIn = async (view, rig) =>
  (await statusWith(view, rig)).applications.flatMap(({ problems }) => problems.map(({ message }) => message));

function breakGit({ context }, message: string): void {
  for (const call of ['ref', 'refs', 'defaultBranch']) context.git[call] = failing(new ForbiddenError(message));
}

describe('when one fault is mended and the next is met', () => {
  it("a ref has GitHub's new answer, and loses it with the cure", async () => {
    const rig = await startFleet({ cart: {} });
    const working = { ...rig.context.git };
    breakGit(rig, 'bad credentials');
    for (const _ of [1, 2]) await rig.sweep();
    breakGit(rig, 'no permission');
    await rig.sweep();
    // The report still has the first, and the table knows better.
    for (const view of [BOTH, TABLE]) expect(await causesIn(view, rig), view).toEqual(['no permission']);
    await rig.sweep();
    expect(await causesIn(CLUSTER, rig)).toEqual(['no permission']);
    Object.assign(rig.context.git, working);
    await rig.sweep();
    for (const view of [BOTH, TABLE]) expect(await causesIn(view, rig), view).toEqual([]);
  });

  it('a ref loses it also while its head, which has moved far meanwhile, is still in doubt', async () => {
    const rig = await startPipeline({ cart: {} });
    const working = { ...rig.context.git };
    breakGit(rig, 'bad credentials');
    for (let push = 0; push < 8; push++) rig.push({ 'notes.txt': `${push}` });
    await rig.sweep(0);
    expect(await causesIn(TABLE, rig)).toEqual(['bad credentials']);
    Object.assign(rig.context.git, working);
    await rig.sweep(0);
    expect(await rig.context.store.cursors.all()).toMatchObject([{ value: { doubtUntil: expect.any(Number) } }]);
    expect(await causesIn(TABLE, rig)).toEqual([]);
  });

  it("an ApplicationSet has GitHub's new answer", async () => {
    const rig = await setScene({ folders: FOLDERS });
    for (const message of ['bad credentials', 'no permission']) {
      breakGit(rig, message);
      for (const _ of [1, 2]) await rig.sweep(0);
      expect((await rig.lastSweep()).sets.troubles).toEqual([expect.stringContaining(message)]);
    }
  });

  it("an Application has the cluster's new answer, which hides no fault of its ref", async () => {
    const rig = await startPipeline({ cart: {} });
    rig.push({ 'apps/cart/cm.yaml': 'new' });
    for (const error of [new ForbiddenError('401'), new ForbiddenError('403'), new UnavailableError('no route')]) {
      rig.faults.cluster.patchApplication = failing(error);
      await rig.sweep(0);
      expect(await causesIn(BOTH, rig)).toEqual([error.message]);
    }
    rig.faults.cluster.patchApplication = undefined;
    breakGit(rig, 'bad credentials');
    rig.broker.held.length = 0;
    rig.faults.queue.send = (messages) => (messages[0].body.includes('"reconcile"') ? Promise.resolve() : undefined);
    await rig.sweep(0);
    expect(await causesIn(BOTH, rig)).toEqual(['no route', 'bad credentials']);
  });
});

describe('a sweep that fails', () => {
  const sweepNotices = async (view, rig) =>
    (await statusWith(view, rig)).notices.filter(({ code }) => code.startsWith('sweep-'));
  const failedWith = (cause: string) => [{ code: 'sweep-failed', message: expect.stringContaining(cause) }];
  async function sweepWith(rig, service: string, call: string, error: Error): Promise<void> {
    rig.faults[service][call] = () => {
      throw error;
    };
    await expect(rig.sweep()).rejects.toThrow(error);
    rig.faults[service][call] = undefined;
  }

  it('shows its present cause once in every view, until a sweep succeeds', async () => {
    const rig = await startPipeline({ cart: {} });
    for (const cause of ['The role is not mapped.', 'Run "pathgate install".']) {
      await sweepWith(rig, 'cluster', 'listApplications', new ForbiddenError(cause));
      for (const view of VIEWS)
        expect(await sweepNotices(view, rig), view).toEqual(failedWith(`ago. ${cause} The last`));
    }
    await rig.sweep();
    for (const view of VIEWS) expect(await sweepNotices(view, rig), view).toEqual([]);
  });

  it('shows it on the first day, in a dry run, and writes nothing to the cluster', async () => {
    const rig = await startPipeline({ cart: {} }, { unswept: true, settings: { dryRun: true } });
    await sweepWith(rig, 'cluster', 'getOwn', new UnavailableError('The endpoint is private.'));
    await sweepWith(rig, 'cluster', 'listApplications', new UnavailableError('The endpoint is private.'));
    expect(await sweepNotices(TABLE, rig)).toEqual(failedWith('The endpoint is private. No sweep has finished yet'));
    expect(await rig.guard()).toEqual({ v: 1 });
  });

  it('shows through the Guard that the table is out of reach', async () => {
    const rig = await startPipeline({ cart: {} });
    rig.faults.table.put = rig.faults.table.get = failing(new UnavailableError('No route to DynamoDB.'));
    await expect(rig.sweep()).rejects.toThrow('DynamoDB');
    rig.faults.table.put = rig.faults.table.get = undefined;
    for (const view of [BOTH, CLUSTER])
      expect(await sweepNotices(view, rig)).toEqual(failedWith('No route to DynamoDB.'));
  });

  it('is not the cause once no sweep leaves a trace, and check is the way on', async () => {
    const rig = await startPipeline({ cart: {} });
    await sweepWith(rig, 'cluster', 'listApplications', new ForbiddenError('403'));
    rig.clock.time += 7 * MINUTE;
    const message = expect.stringMatching(/may not reach the table\. Run "pathgate check"/);
    expect(await sweepNotices(BOTH, rig)).toEqual([{ code: 'sweep-overdue', message }]);
  });

  it('makes the command exit with 1, and prints its cause as text', async () => {
    const rig = await startOperator({ cart: {} });
    rig.broker.queues.pushes.send = failing(new UnavailableError('no queue\u001b[2J'));
    await expect(rig.sweep()).rejects.toThrow('no queue');
    expect(await rig.pathgate('status')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('No queue\\u001b[2J'),
    });
  });
});
