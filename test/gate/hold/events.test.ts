import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { kubernetesEventOf, kubernetesEvents } from '../../../lib/gate/reporting/kubernetes-events.js';
import { startFleet } from '../../rig/fleet.js';
import { holdMap, NOW } from './support.js';

/** A fleet with its sink for Events. `events` has every attempt, repeated ones too. */
async function start(settings = {}) {
  const events = [];
  const writer = { createEvent: async (event) => void events.push(event) };
  let posting: ReturnType<typeof kubernetesEvents>;
  const rig = await startFleet({ cart: {}, mail: {} }, { settings, sinks: [(event) => posting?.sink(event)] });
  posting = kubernetesEvents(writer, rig.wiring);
  return { ...rig, events, writer, flush: (patience = 10_000) => posting.flush(patience) };
}

describe('Kubernetes Events', () => {
  it('are posted once for what happened, and not for each sweep', async () => {
    const rig = await start();
    await rig.hold(['cart']);
    await rig.push('cart');
    for (const _ of [1, 2, 3]) await rig.sweep();
    await rig.unhold(['cart']);
    for (const _ of [1, 2, 3]) await rig.step();
    await rig.flush();
    expect(rig.events.map(({ reason }) => reason)).toEqual(['Held', 'HoldEnded', 'Deployed']);
    expect(rig.events[0]).toMatchObject({
      involvedObject: { name: 'cart', uid: 'uid-cart' },
      source: { component: 'pathgate' },
    });
  });

  it('tell of a wait for drift, and of drift that was overwritten', async () => {
    const rig = await start({ defaultOnDrift: 'hold' });
    await rig.drift('cart');
    await rig.sweep();
    await rig.push('cart');
    for (const _ of [1, 2]) await rig.step();
    await rig.unhold(['cart']);
    for (const _ of [1, 2, 3]) await rig.step();
    await rig.flush();
    expect(rig.events.map(({ reason }) => reason)).toEqual(['WaitingForDrift', 'Deployed', 'DriftOverwritten']);
  });

  it.each(['ended', 'failed', 'awaits drift', 'kept drift', 'overwrote drift', 'missed change'])(
    'have one name where two reconciles both report "%s", and another for the next decision',
    (event) => {
      const fields = { event, app: 'argocd/cart', uid: 'u', outcome: 'synced', cause: 'why', resources: [], count: 0 };
      const nameOf = (number: number, at: number) => kubernetesEventOf({ ...fields, number }, at).metadata.name;
      expect(nameOf(1, NOW + 300)).toBe(nameOf(1, NOW));
      expect(nameOf(2, NOW)).not.toBe(nameOf(1, NOW));
    },
  );

  it.each([
    ['hangs', () => new Promise(() => {})],
    ['fails', () => Promise.reject(new UnavailableError('500'))],
  ])('keep no deployment waiting where the cluster %s', async (_, createEvent) => {
    const rig = await start();
    rig.writer.createEvent = createEvent;
    await rig.hold(['cart']);
    const commit = await rig.push('cart', 'mail');
    await rig.flush(1);
    expect(await rig.permit('mail')).toBe(commit);
  });

  it('are not written in a dry run', async () => {
    const rig = await start({ dryRun: true });
    rig.configMaps.push(holdMap({ applications: 'cart' }));
    await rig.sweep();
    await rig.flush();
    expect([rig.logs.filter(({ message }) => message === 'held').length, rig.events]).toEqual([1, []]);
  });

  it("have a valid name for the longest Application's, and people's text as plain text", () => {
    const app = `argocd/${'a'.repeat(229)}.${'b'.repeat(23)}`;
    const hold = { id: '1', reason: `\u001b[2Jone\ntwo${'x'.repeat(2000)}` };
    const { metadata, message } = kubernetesEventOf({ event: 'held', app, uid: 'u', hold }, NOW);
    expect(metadata.name).toMatch(/^a{229}\.[0-9a-f]{16}$/);
    expect(message).toMatch(/^Held \( \[2Jone twox{900,990}$/);
  });
});
