import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { tryLink } from '../../../lib/gate/links/link.js';
import { proveAndStore, repeatProofs } from '../../../lib/gate/links/repeat.js';
import { MINUTE, startFleet } from '../../rig/fleet.js';
import { BOTH, CLUSTER, statusWith } from '../status/support.js';

const NO_PATCH = { link: 'patch', outcome: 'broken', message: 'pathgate may not patch', fix: 'run install' };
const CHECK = { v: 1, kind: 'check' } as const;

/** A sweep and the functions that it asks. Each finds what `found` has under its name, and answers unless `deaf`. */
async function start(settings = {}) {
  const rig = await startFleet({ cart: {} }, { settings });
  const [found, deaf, runs] = [{}, new Set<string>(), []];
  const prover = (name: string) => ({
    name,
    async prove() {
      runs.push(name);
      return found[name] ?? [];
    },
  });
  const asker = (name: string) => async (request) =>
    void (deaf.has(name) || (await proveAndStore(rig.context, prover(name), request)));
  const schedule = { notBefore: rig.clock.now(), others: { apply: asker('apply'), preview: asker('preview') } };

  /** Gives the functions that ran their proofs meanwhile. */
  async function minutes(count: number): Promise<string[]> {
    runs.length = 0;
    for (let left = count; left > 0; left--) {
      rig.clock.time += MINUTE;
      await repeatProofs(rig.context, prover('sweep'), schedule);
    }
    return runs.toSorted();
  }
  const told = async (view = BOTH) =>
    (await statusWith(view, rig)).notices.filter(({ code }) => code === 'link-broken').map(({ message }) => message);
  await minutes(1);
  return { ...rig, found, deaf, prover, schedule, minutes, told };
}

describe('the proofs', () => {
  it('are repeated each quarter of an hour, at once after a start, and each minute where one is broken', async () => {
    const { found, schedule, clock, minutes } = await start();
    expect(await minutes(14)).toEqual([]);
    expect(await minutes(1)).toEqual(['apply', 'preview', 'sweep']);
    schedule.notBefore = clock.now() + 1;
    found.apply = [NO_PATCH];
    expect(await minutes(3)).toEqual(['apply', 'apply', 'apply', 'preview', 'sweep']);
  });

  it('show the present cause, log it once, and clear a minute after the cure', async () => {
    const { found, minutes, told, logs, metrics } = await start();
    Object.assign(found, { sweep: [NO_PATCH], apply: [NO_PATCH] });
    await minutes(17);
    const said = ['The link patch is broken in sweep, apply. Pathgate may not patch. Run install.'];
    expect([await told(), await told(CLUSTER), metrics.LinksBroken]).toEqual([said, said, 1]);
    expect(logs.filter(({ message }) => message === 'a link is broken')).toHaveLength(2);

    Object.assign(found, { sweep: [], apply: [{ ...NO_PATCH, message: 'another cause' }] });
    await minutes(1);
    expect(await told()).toEqual([expect.stringContaining('in apply. Another cause.')]);
    found.apply = [];
    await minutes(1);
    expect([await told(), await told(CLUSTER), metrics.LinksBroken]).toEqual([[], [], 0]);
  });

  it('count a function that stops answering as broken, until it answers or the stack loses it', async () => {
    const { deaf, schedule, minutes, told, metrics } = await start();
    deaf.add('apply').add('preview');
    await minutes(25);
    expect(await told()).toEqual([]);
    await minutes(1);
    expect([await told(), metrics.LinksBroken]).toEqual([[expect.stringContaining('broken in apply, preview')], 1]);
    deaf.delete('apply');
    schedule.others = { apply: schedule.others.apply };
    await minutes(1);
    expect([await told(), metrics.LinksBroken]).toEqual([[], 0]);
  });

  it('do not undo a later check when they are slow', async () => {
    const { context, clock, prover, told } = await start();
    async function prove() {
      clock.time += 1000;
      await proveAndStore(context, prover('apply'), CHECK);
      return [NO_PATCH];
    }
    await proveAndStore(context, { name: 'apply', prove }, CHECK);
    expect(await told()).toEqual([]);
  });

  it('raise the alarm with no table, and name it to check', async () => {
    const { context, table, prover, minutes, metrics } = await start();
    table.get = table.query = () => Promise.reject(new UnavailableError('no route'));
    await minutes(1);
    expect(metrics.LinksBroken).toBe(1);
    expect(await proveAndStore(context, prover('apply'), CHECK)).toEqual([
      { link: 'table', outcome: 'broken', message: 'no route' },
    ]);
  });

  it('leave the Guard alone in a dry run', async () => {
    const { found, context, minutes, told } = await start({ dryRun: true });
    found.apply = [NO_PATCH];
    await minutes(15);
    expect(await told()).toHaveLength(1);
    expect((await context.cluster.getOwn('guards', 'argocd', 'default')).spec).toEqual({ v: 1 });
  });

  it('take little room in the Guard, whatever the preview function stores', async () => {
    const { store, context, clock, minutes } = await start();
    const broken = Array.from({ length: 100 }, (_, at) => ({ ...NO_PATCH, message: `${at}`.padEnd(3000, 'x') }));
    await store.previewLinks.update('preview', () => ({ v: 1, at: clock.now() + 99 * MINUTE, broken, asked: {} }));
    await minutes(1);
    const { brokenLinks } = (await context.cluster.getOwn('guards', 'argocd', 'default')).spec;
    expect(brokenLinks).toHaveLength(20);
    expect(JSON.stringify(brokenLinks).length).toBeLessThan(25_000);
  });

  it('count one that hangs as broken', async () => {
    expect(await tryLink('argocd', Date.now(), () => new Promise(() => {}))).toMatchObject([{ outcome: 'broken' }]);
  });
});
