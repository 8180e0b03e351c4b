import { describe, expect, it } from 'vitest';
import { ForbiddenError, UnavailableError } from '../../../lib/common/errors.js';
import { kubernetesEventOf } from '../../../lib/gate/kubernetes-events.js';
import { NOW, startOnCall } from './support.js';

const TWO = { cart: { mode: 'pin' }, mail: { mode: 'pin' } };

describe('Kubernetes Events', () => {
  it('are posted once for what happened, and not for each sweep', async () => {
    const rig = await startOnCall(TWO);
    await rig.hold(['cart']);
    await rig.change('cart');
    for (const _ of [1, 2, 3]) await rig.sweep();
    await rig.unhold(['cart']);
    for (const _ of [1, 2]) await rig.sweep();
    await rig.flush();
    expect(rig.events.map(({ reason }) => reason)).toEqual(['Held', 'HoldEnded']);
    expect(rig.events[0]).toMatchObject({
      involvedObject: { name: 'cart', uid: 'uid-cart' },
      source: { component: 'pathgate' },
    });
  });

  it.each([
    ['hangs', () => new Promise(() => {})],
    ['fails', () => Promise.reject(new UnavailableError('500'))],
  ])('keep no deployment waiting where the cluster %s', async (_, createEvent) => {
    const rig = await startOnCall(TWO);
    rig.writer.createEvent = createEvent;
    await rig.hold(['cart']);
    const commit = await rig.change('cart', 'mail');
    await rig.flush(1);
    expect(await rig.pin('mail')).toBe(commit);
  });

  it('are said to be refused once, however many processes meet that, and again after they have worked', async () => {
    const rig = await startOnCall(TWO);
    async function holdAgain(isRefused: boolean) {
      rig.restartEvents();
      rig.writer.createEvent = async () => (isRefused ? Promise.reject(new ForbiddenError('403')) : undefined);
      await rig.hold(['cart', 'mail']);
      await rig.sweep();
      await rig.flush();
      return rig.logs.filter(({ message }) => message.startsWith('cannot record')).length;
    }
    const warnings = [];
    for (const isRefused of [true, true, false, true]) warnings.push(await holdAgain(isRefused));
    expect(warnings).toEqual([1, 1, 1, 2]);
  });

  it('are not written in a dry run', async () => {
    const rig = await startOnCall(TWO, { settings: { dryRun: true } });
    await rig.hold(['cart']);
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
