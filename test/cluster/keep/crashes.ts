import { expect, test } from 'vitest';
import { waitUntil } from '../../rig/wait.js';
import { OWNERS } from '../guard/scene.js';
import { changeAll, hasKeepRules, type KeepRig, running, SERVER_SIDE } from './scene.js';

const STEPS = ['before the patch', 'during the sync', 'before the restore'] as const;
const NEW_IMAGE = { image: 'web:2' };
const NEXT = { size: 'large' };
const SCALED = { replicas: 5 };

/** One kill finds a shop at each step, with and without a next commit. Each kills pathgate, so they run one at a time. */
export function crashes({ world, gate, api, shops: open }: KeepRig) {
  test.for([
    { state: 'kept', wipeState: false, shift: 0 },
    { state: 'lost', wipeState: true, shift: 1 },
  ])(
    'leaves no rule and loses no edit if it is killed at any step, with its state $state',
    async ({ wipeState, shift }) => {
      const wanted = STEPS.flatMap((step, row) =>
        [false, true].map((hasNext, column) => ({
          ...{ step, hasNext, owner: OWNERS[(row + column + shift) % OWNERS.length] },
          syncOptions: column === shift ? SERVER_SIDE : undefined,
        })),
      );
      const { shops, fleet, push } = await open(...wanted);
      const [unpatched, syncing, synced] = STEPS.map((step) => shops.filter((_, at) => wanted[at].step === step));
      const withNext = shops.filter((_, at) => wanted[at].hasNext);
      await Promise.all(shops.map((shop) => shop.scale(5)));
      const watches = await Promise.all(shops.map((shop) => shop.watchReplicas()));

      const started = [...syncing, ...synced];
      await push(Object.assign(changeAll(started, NEW_IMAGE), ...started.map((shop) => shop.hook)));
      await Promise.all(started.map((shop) => shop.hookRuns()));
      for (const shop of unpatched) api.fail(shop, 'hung');
      await push(changeAll(unpatched, NEW_IMAGE));
      await waitUntil('pathgate to ask about each', () => unpatched.every(api.callsFor));
      await gate.serve.kill();
      for (const shop of unpatched) api.mend(shop);

      await Promise.all(synced.map((shop) => shop.endHook().then(shop.idle)));
      const standalone = shops.filter((shop, at) => started.includes(shop) && wanted[at].owner === 'plain');
      for (const shop of standalone) expect(hasKeepRules(await shop.get()), shop.name).toBe(true);
      // The guard now lets Argo CD deploy wherever it sees no drift, which a rule that was left behind would hide.
      await world.kubernetes.patch('Guard', 'default', { spec: { aliveUntil: '2000-01-01T00:00:00Z' } });
      await Promise.all(synced.map((shop) => shop.poll()));
      fleet.commit(changeAll(withNext, NEXT));
      await Promise.all([...unpatched, ...synced].map((shop) => shop.poll().then(shop.idle)));
      for (const shop of unpatched) expect(await shop.live(), shop.name).toEqual(running(SCALED));
      for (const shop of synced) expect(await shop.live(), shop.name).toEqual(running(SCALED, NEW_IMAGE));

      await gate.restart({ wipeState });
      await gate.sweep();
      // The others may rightly be in their next sync.
      for (const shop of synced.filter((one) => !withNext.includes(one))) {
        expect((await shop.get()).spec, shop.name).toEqual(shop.spec);
      }
      await Promise.all(syncing.map((shop) => shop.endHook()));
      const expected = shops.map((shop) => running(SCALED, NEW_IMAGE, withNext.includes(shop) ? NEXT : {}));
      await expect.poll(() => Promise.all(shops.map((shop) => shop.live()))).toEqual(expected);
      await Promise.all(shops.map((shop) => shop.idle()));
      await gate.sweep();
      for (const shop of shops) expect((await shop.get()).spec, shop.name).toEqual(shop.spec);
      await Promise.all(shops.map((shop, at) => shop.expectKept(expected[at])));
      expect(await Promise.all(watches.map((stop) => stop()))).toEqual(shops.map(() => [5]));
    },
  );
}
