import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { baseName, queueName } from '../../lib/common/names.js';
import { setPaused } from '../../lib/gate/guard/settings.js';
import { openStore } from '../../lib/gate/table/store.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { runHere, stateFolder } from '../gate/rollout/operator-support.js';
import { EXAMPLE, memberOf, NOW, recordOf, rolloutOf, seed, synced } from '../gate/rollout/support.js';
import { startDynamo, startSqs } from '../rig/aws.js';

const control = async (table) => (await openStore(table).control.get(PAUSE_ID)).value;

test('a second pause keeps the reason of the first, and resume ends it', async () => {
  const { pathgate, json, table } = await stateFolder([recordOf('cart')]);
  expect((await pathgate('pause', '--reason', 'bad base')).stdout).toMatch(/^Paused the installation at /);
  expect(await json('pause')).toEqual({ paused: true, changed: false });
  expect(await control(table)).toMatchObject({ paused: true, reason: 'bad base' });
  expect((await pathgate('resume')).stdout).toContain('Catching up with 1 Application now.');
  expect((await control(table)).paused).toBe(false);
});

describe('against a deployed installation', () => {
  const rollout = rolloutOf(EXAMPLE);
  const records = [
    recordOf('cart'),
    recordOf('search', { end: synced(NOW) }),
    memberOf(rollout, 'staging-1', { admittedAt: 1, failure: 'Degraded' }, { end: synced(1) }),
    memberOf(rollout, 'production-1'),
  ];
  let dynamo: Awaited<ReturnType<typeof startDynamo>>;
  let sqs: Awaited<ReturnType<typeof startSqs>>;

  beforeAll(async () => {
    [dynamo, sqs] = await Promise.all([startDynamo(), startSqs()]);
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', dynamo.endpoint);
    vi.stubEnv('AWS_ENDPOINT_URL_SQS', sqs.endpoint);
    vi.stubEnv('PATHGATE_INSTALLATION', '');
  });
  afterAll(() => Promise.all([dynamo.stop(), sqs.stop()]));

  async function install(name: string, { withQueue = true } = {}) {
    const table = dynamoTable(dynamo.client, await dynamo.createTable(baseName(name)));
    await seed(table, records, { rollouts: [rollout] });
    const url = withQueue && (await sqs.createQueue(queueName(name, 'decisions')));
    const queued = async () =>
      (await sqs.receive(url))
        .map(({ body }) => JSON.parse(body))
        .map(({ app, name }) => app ?? name)
        .sort();
    return { table, queued };
  }

  test('pause stops the default one, and resume queues what is unfinished', async () => {
    const { table, queued } = await install('default');
    expect((await runHere('pause')).stdout).toContain('Paused the installation "default".');
    expect((await control(table)).paused).toBe(true);
    expect(JSON.parse((await runHere('resume', '--json')).stdout)).toMatchObject({ paused: false, atOnce: true });
    expect(await queued()).toEqual(['argocd/cart', 'web']);
  });

  test.for([
    ['resume', ['argocd/staging-1', 'web']],
    ['promote', ['web']],
  ])('rollout %s queues the rollout', async ([verb, subjects]) => {
    const { queued } = await install(verb);
    expect((await runHere('rollout', verb, 'web', '--installation', verb)).stdout).toContain('goes on now');
    expect(await queued()).toEqual(subjects);
  });

  test('resume stands if the queue cannot be reached', async () => {
    const { table } = await install('unqueued', { withQueue: false });
    await setPaused(openStore(table), true, Date.now());
    expect(await runHere('resume', '--installation', 'unqueued')).toEqual({
      status: 0,
      stdout: expect.stringContaining('at the next sweep'),
      stderr: expect.stringContaining('could not queue'),
    });
    expect((await control(table)).paused).toBe(false);
  });

  test('status and explain read it by the name of its table', async () => {
    await install('read');
    const json = async (...args) => JSON.parse((await runHere(...args, '--table', 'pathgate-read', '--json')).stdout);
    expect((await json('status')).counts).toMatchObject({ failed: 1, waiting: 2, 'up to date': 1 });
    expect((await json('explain', 'staging-1')).problems).toMatchObject([{ code: 'rollout-halted' }]);
  });

  test('a wrong name pauses nothing, and says what to check', async () => {
    const { status, stderr } = await runHere('pause', '--installation', 'nowhere');
    expect([status, stderr]).toEqual([1, expect.stringMatching(/no installation "nowhere".*AWS_REGION/)]);
  });
});
