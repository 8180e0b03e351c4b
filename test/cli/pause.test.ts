import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { baseName } from '../../lib/common/names.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { startDynamo } from '../rig/aws.js';
import { runHere, startOperator } from '../rig/operator.js';

const failsWith = (text: string) => ({ status: 1, stdout: '', stderr: expect.stringContaining(text) });

test('pause needs only a kubeconfig, a second one keeps the reason of the first, and resume catches up', async () => {
  const rig = await startOperator({ cart: {} });
  expect((await rig.pathgate('pause', '--reason', 'bad base')).stdout).toMatch(/^Paused the installation "default"\./);
  expect(await rig.json('pause')).toEqual({ paused: true, changed: false });
  const { pause, steeredAt } = await rig.guard();
  expect(pause).toMatchObject({ paused: true, reason: 'bad base' });
  await rig.push('cart');
  await rig.sweep();
  expect(await rig.permitted()).toEqual([]);

  expect((await rig.pathgate('resume')).stdout).toContain('It catches up now, including 1 Application');
  expect((await rig.guard()).steeredAt).toBeGreaterThan(steeredAt);
  await rig.sweep();
  expect([await rig.permitted(), await rig.json('resume')]).toEqual([['cart'], { paused: false, changed: false }]);
});

describe('pause is refused', () => {
  test('without a kubeconfig', async () => {
    const rig = await startOperator({ cart: {} }, { onDisk: true });
    expect(await runHere(['pause', ...rig.state])).toEqual(failsWith('This needs a kubeconfig'));
  });

  test("where the kubeconfig reaches another installation's Guard of the same name", async () => {
    const rig = await startOperator({ cart: {} }, { onDisk: true });
    const [guard] = await rig.cluster.listOwn('guards', 'argocd');
    await rig.cluster.putOwn('guards', { ...guard, metadata: { ...guard.metadata, uid: 'another' } });
    expect(await rig.pathgate('pause', ...rig.state)).toEqual(failsWith('does not reach the guard'));
    expect((await rig.guard()).pause).toBeUndefined();
  });

  test('where no sweep has filled in the Guard, so that it would stop nothing', async () => {
    const rig = await startOperator({ cart: {} }, { settings: { dryRun: true }, onDisk: true });
    expect(await rig.pathgate('pause', ...rig.state)).toEqual(failsWith('no running pathgate'));
  });
});

describe('an installation on AWS', () => {
  let dynamo: Awaited<ReturnType<typeof startDynamo>>;
  beforeAll(async () => {
    dynamo = await startDynamo();
  });
  afterAll(() => dynamo.stop());

  async function deployed(installation: string, tableName = baseName(installation)) {
    const table = dynamoTable(dynamo.client, await dynamo.createTable(baseName(installation)));
    const env = { AWS_ENDPOINT_URL_DYNAMODB: dynamo.endpoint };
    const rig = await startOperator({ cart: {} }, { table, tableName, env, settings: { installation } });
    await rig.push('cart');
    return rig;
  }

  test("is the cluster's only one, whose Guard names its table, and acts at the next sweep", async () => {
    const rig = await deployed('eu');
    expect(await rig.json('explain', 'cart')).toMatchObject({ notices: [], decisions: [{ number: 1 }] });
    await rig.pathgate('pause', '--table', 'pathgate-eu');
    expect(await rig.json('resume')).toMatchObject({ changed: true, atOnce: false });
  });

  test('is found by its name or its table without a cluster', async () => {
    const rig = await deployed('named');
    rig.failing.guards = 404;
    rig.failing.configmaps = 403;
    for (const flags of [
      ['--installation', 'named'],
      ['--table', 'pathgate-named'],
    ])
      expect(await rig.json('status', ...flags)).toMatchObject({
        counts: { waiting: 1 },
        notices: [{ code: 'no-cluster' }],
      });
  });

  test('is shown from the cluster if its table cannot be opened', async () => {
    const { json } = await deployed('lost', 'pathgate-deleted');
    const notices = [{ code: 'no-table', message: expect.stringContaining('no table "pathgate-deleted"') }];
    expect(await json('status')).toMatchObject({ counts: { waiting: 1 }, notices });
  });

  test('takes its settings and its last sweep from the Guard if its table has been emptied', async () => {
    const rig = await deployed('emptied');
    await rig.table.delete({ partition: 'sweep', sort: 'last' });
    expect(await rig.json('status')).toMatchObject({ sweptAt: (await rig.guard()).lastSweep.at, notices: [] });
  });

  test('is not paused by a wrong name, which gets the right ones', async () => {
    const rig = await deployed('us');
    const { status, stderr } = await rig.pathgate('pause', '--installation', 'nowhere');
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/one of: us\.\n.*no installation "nowhere".*AWS_REGION/),
    ]);
    expect((await rig.guard()).pause).toBeUndefined();
  });
});
