import { describe, expect, it } from 'vitest';
import { sweep } from '../../../lib/gate/sweep.js';
import { githubHost } from '../../../lib/git/github/host.js';
import { HOUR, MINUTE } from '../../rig/fleet.js';
import { REPO, startPipeline } from '../harness.js';
import { statusWith, VIEWS } from './support.js';

const LOGGED = 'only the sweep finds the pushes to a repository';

async function start(options = {}) {
  const rig = await startPipeline({ cart: {} }, options);
  rig.github.setPrivate(REPO);
  let pushes = 0;
  const push = () => rig.push({ 'docs/notes.md': `${++pushes}` });
  async function after(minutes: number): Promise<void> {
    rig.clock.time += (minutes - 1) * MINUTE;
    await rig.sweep();
  }
  /** The sweep finds each of these pushes. Gives their payloads. */
  async function undelivered(count: number, minutesApart = 15): Promise<object[]> {
    const payloads = [];
    for (let left = count; left > 0; left--) {
      payloads.push(push());
      await after(minutesApart);
    }
    return payloads;
  }
  const notices = async () => (await rig.notices()).filter(({ code }) => code.includes('webhook'));
  async function hasAlarmed(): Promise<boolean> {
    await after(30);
    return rig.metrics.WebhooksBroken > 0 || rig.logged(LOGGED).length > 0;
  }
  return { ...rig, push, after, undelivered, notices, hasAlarmed };
}

describe('a webhook with the wrong secret', () => {
  async function broken(options = {}) {
    const rig = await start(options);
    for (const payload of await rig.undelivered(3)) await rig.deliver(payload, { secret: 'wrong' });
    await rig.after(5);
    return rig;
  }

  it('is a problem in every view, is logged once, and alarms', async () => {
    const rig = await broken();
    await rig.undelivered(2);
    const message = expect.stringMatching(/pushes to acme\/fleet: the webhook is missing or broken\. Give .*_SECRET/);
    for (const view of VIEWS)
      expect((await statusWith(view, rig)).notices, view).toContainEqual({ code: 'webhook-broken', message });
    expect([rig.metrics.WebhooksBroken, rig.logged(LOGGED)]).toMatchObject([1, [{ level: 'error', repo: REPO }]]);
  });

  it("names the stack's settings on AWS, also in a dry run", async () => {
    const rig = await broken({ settings: { dryRun: true } });
    await sweep(rig.context, { table: 'pathgate-default' });
    expect(await rig.notices()).toMatchObject([
      { message: expect.stringMatching(/WebhookUrl.*webhookEndpoint to none/) },
    ]);
  });

  it.for([
    ['a push', (rig) => rig.deliver(rig.push())],
    ['a push to a branch that nobody follows', (rig) => rig.deliver({ ...rig.push(), ref: 'refs/heads/topic' })],
    [
      "the ping of the repository's webhook",
      (rig) => rig.deliver({ repository: { full_name: REPO } }, { event: 'ping' }),
    ],
  ])('clears with %s', async ([, deliver]) => {
    const rig = await broken();
    await deliver(rig);
    await rig.drain(0);
    expect(await rig.notices()).toEqual([]);
    await rig.sweep();
    expect([rig.metrics.WebhooksBroken, (await rig.lastSweep()).undelivered]).toEqual([0, undefined]);
  });

  it("does not clear with another repository's push, or with a ping that names none", async () => {
    const rig = await broken();
    await rig.deliver({ ...rig.push(), repository: { full_name: 'acme/other' } });
    await rig.deliver({ zen: 'z' }, { event: 'ping' });
    await rig.sweep();
    expect(rig.metrics.WebhooksBroken).toBe(1);
  });

  it('clears for good when the installation goes without a webhook', async () => {
    const rig = await broken();
    rig.context.isSweepAlone = true;
    await rig.undelivered(4);
    await rig.after(30);
    expect([rig.metrics.WebhooksBroken, await rig.notices()]).toEqual([0, []]);
    rig.context.isSweepAlone = false;
    await rig.after(30);
    expect([rig.metrics.WebhooksBroken, await rig.notices()]).toEqual([0, []]);
  });
});

it('says that a repository was renamed, until repoURL has the new name', async () => {
  const renamed = 'acme/platform';
  const rig = await start();
  rig.github.rename(REPO, renamed);
  for (const _ of [1, 2, 3]) {
    await rig.deliver({ ...rig.push(), repository: { full_name: renamed } });
    await rig.after(15);
  }
  expect(await rig.hasAlarmed()).toBe(true);
  expect(await rig.notices()).toMatchObject([{ message: expect.stringContaining(`Put ${renamed} in repoURL`) }]);
  await rig.edit('cart', { spec: { source: { repoURL: rig.github.repoUrl(renamed) } } });
  for (const _ of [1, 2]) await rig.sweep();
  expect([rig.metrics.WebhooksBroken, await rig.notices()]).toEqual([0, []]);
});

describe('a public repository that nothing shows to be ours', () => {
  async function foreign() {
    const rig = await start();
    rig.github.setPrivate(REPO, false);
    const { token } = rig.github.addToken({ contents: 'read' }, undefined, 'someone-else');
    Object.assign(rig.context.git, githubHost({ apiUrl: rig.github.apiUrl, auth: async () => token }));
    return rig;
  }

  it('gets a notice that is no problem', async () => {
    const rig = await foreign();
    await rig.undelivered(5);
    expect([await rig.hasAlarmed(), await rig.notices()]).toMatchObject([false, [{ code: 'no-webhook' }]]);
  });

  it('alarms if it has delivered before', async () => {
    const rig = await foreign();
    await rig.deliver(rig.push());
    await rig.drain();
    await rig.undelivered(3);
    expect(await rig.hasAlarmed()).toBe(true);
  });
});

describe('no alarm is raised by', () => {
  it.for([
    [
      'a sweep that wins every race',
      async (rig) => {
        for (let round = 0; round < 5; round++) {
          const [late] = await rig.undelivered(1);
          await rig.after(3);
          await rig.deliver(late);
          await rig.drain();
        }
      },
    ],
    [
      'two lost deliveries, and then one that is four minutes late',
      async (rig) => {
        const payloads = await rig.undelivered(3);
        await rig.after(4);
        await rig.deliver(payloads[2]);
        await rig.drain();
      },
    ],
    ['an outage of a quarter of an hour, with a push each minute', (rig) => rig.undelivered(15, 1)],
    [
      'one lost delivery, and then days with no push',
      async (rig) => {
        await rig.undelivered(1);
        for (const _ of [1, 2, 3]) await rig.after((24 * HOUR) / MINUTE);
      },
    ],
    [
      'tags that are pushed in bulk, again and again',
      async (rig) => {
        await rig.edit('cart', { spec: { source: { targetRevision: '1.x' } } });
        for (const minor of [0, 1, 2, 3, 4]) {
          rig.repository.tag(`v1.${minor}.0`, rig.repository.commit({ 'apps/cart/cm.yaml': `${minor}` }));
          await rig.after(15);
        }
        expect(await rig.permit('cart')).toBe(rig.repository.head());
      },
    ],
    [
      'new Applications',
      async (rig) => {
        for (const name of ['a', 'b', 'c', 'd']) {
          rig.cluster.put(rig.deployed(name, { targetRevision: name === 'a' ? 'HEAD' : 'main' }));
          await rig.after(15);
        }
      },
    ],
    [
      'a table that is lost again and again',
      async (rig) => {
        for (const _ of [1, 2, 3, 4]) {
          for (const partition of ['cache', 'index', 'cursor', 'sweep'])
            for (const item of await rig.table.query(partition)) await rig.table.delete(item);
          await rig.undelivered(1);
        }
      },
    ],
  ])('%s', async ([, history]) => {
    const rig = await start();
    await history(rig);
    expect([await rig.hasAlarmed(), await rig.notices()]).toEqual([false, []]);
  });
});
