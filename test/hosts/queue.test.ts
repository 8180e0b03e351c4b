import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { sqsDeadLetters, sqsQueue } from '../../lib/hosts/aws/sqs-queue.js';
import { embeddedQueues } from '../../lib/hosts/serve/queues.js';
import { startSqs } from '../rig/aws.js';
import { eventually, range } from './support.js';

let sqs = null;
beforeAll(async () => {
  sqs = await startSqs();
});
afterAll(() => sqs.stop());

async function drain(url) {
  const bodies = [];
  for (let batch = await sqs.receive(url); batch.length > 0; batch = await sqs.receive(url)) {
    bodies.push(...batch.map(({ body }) => body));
    await Promise.all(batch.map((message) => message.remove()));
  }
  return bodies;
}

/** `take` handles all that a queue has ready. */
const forms = {
  async SQS() {
    const { urls, deadLetterUrls } = await sqs.createQueues();
    return {
      queues: Object.fromEntries(Object.entries(urls).map(([name, url]) => [name, sqsQueue(sqs.client, url)])),
      deadLetters: sqsDeadLetters(sqs.client, deadLetterUrls),
      take: (name) => drain(urls[name]),
      takeDead: (name) => drain(deadLetterUrls[name]),
    };
  },
  async embedded() {
    const embedded = embeddedQueues(console);
    onTestFinished(() => embedded.stop());
    const seen = { pushes: [], decisions: [], waits: [] };
    const record = async (batch) => {
      for (const { queue, body } of batch) seen[queue].push(body);
      return [];
    };
    embedded.consume(Object.keys(seen), record, { concurrency: 4, batchSize: 10 });
    const take = (name) => embedded.idle([name]).then(() => seen[name].splice(0));
    return { ...embedded, take };
  },
};

describe.each(Object.keys(forms))('%s queues', (form) => {
  let rig = null;
  beforeEach(async () => {
    rig = await forms[form]();
  });

  it.each(['pushes', 'decisions', 'waits'])('deliver any number of messages through %s', async (name) => {
    const bodies = range(35).map((n) => `message ${n} é<&>`);
    await rig.queues[name].send([]);
    await rig.queues[name].send(bodies.map((body) => ({ body, group: body })));
    expect((await rig.take(name)).sort()).toEqual(bodies.sort());
  });

  it('keep equal bodies, and the order of a group with any name', async () => {
    const group = `refs/heads/ü b ${'x'.repeat(300)}`;
    await rig.queues.pushes.send(['a', 'a', 'b'].map((body) => ({ body, group })));
    await rig.queues.pushes.send([{ body: 'a', group }]);
    expect(await rig.take('pushes')).toEqual(['a', 'a', 'b', 'a']);
  });

  it('carry any text inside JSON', async () => {
    const message = { ref: '🚀 \\🚀 \uffff \0 \ud800' };
    await rig.queues.waits.send([{ body: JSON.stringify(message) }]);
    expect((await rig.take('waits')).map((body) => JSON.parse(body))).toEqual([message]);
  });

  it('carry more bytes than one request may hold', async () => {
    await rig.queues.waits.send(range(8).map(() => ({ body: 'x'.repeat(200_000) })));
    expect((await rig.take('waits')).map((body) => body.length)).toEqual(Array(8).fill(200_000));
  });

  it('hold a delayed message back until its time', async () => {
    await rig.queues.waits.send([
      { body: 'late', delaySeconds: 900 },
      { body: 'soon', delaySeconds: 1 },
      { body: 'now' },
    ]);
    const seen = [];
    await eventually(async () => {
      seen.push(...(await rig.take('waits')));
      expect(seen.toSorted()).toEqual(['now', 'soon']);
    });
  });
});

it.each(['decisions', 'waits'])('SQS buries a message among the dead letters of %s', async (queue) => {
  const rig = await forms.SQS();
  await rig.deadLetters.bury({ id: 'id-1', body: 'poison', queue });
  expect(await rig.take(queue)).toEqual([]);
  expect(await rig.takeDead(queue)).toEqual(['poison']);
});
