import { expect, test } from 'vitest';
import { OWNERS } from '../guard/scene.js';
import { changeAll, type KeepRig, SERVER_SIDE, type Shop } from './scene.js';
import { FIRST, LAYOUTS, type Layout, manifestsOf, SECRET_MARK, type Values } from './shop.js';

const EDITS = { replicas: 5, memory: '512Mi', level: 'debug', colour: 'red', weight: 0 };
const MEMORY = 'Deployment/web spec.template.spec.containers[web].resources.limits.memory';
const EDITED_FIELDS = [
  'ConfigMap/settings data.colour',
  'Deployment/web spec.replicas',
  'Deployment/web spec.template.spec.containers[web].env[LEVEL].value',
  MEMORY,
  'Widget/web spec.steps[canary].weight',
];

async function editAll(shop: Shop, { byApply }: { byApply: boolean }): Promise<void> {
  const { replicas, memory, level, colour, weight } = EDITS;
  const step = [{ op: 'replace', path: '/spec/steps/0/weight', value: weight }];
  await shop.kubectl(['set', 'resources', 'deployment/web', '--containers=web', `--limits=memory=${memory}`]);
  await shop.kubectl(['set', 'env', 'deployment/web', '--containers=web', `LEVEL=${level}`]);
  await shop.kubectl(['patch', 'widget/web', '--type=json', '--patch', JSON.stringify(step)]);
  if (byApply)
    await shop.kubectl(['apply', '--filename=-'], JSON.stringify(manifestsOf({ ...FIRST, colour }).settings));
  else await shop.kubectl(['patch', 'configmap/settings', '--patch', JSON.stringify({ data: { colour } })]);
  await shop.scale(replicas);
}

/** Each layout under each owner, with both ways to apply, through the same five pushes. */
export function pushes({ shops: open }: KeepRig, layouts: readonly Layout[] = LAYOUTS) {
  test.concurrent('delivers five pushes to every kind of Application, and only the last takes an edit away', async () => {
    const wanted = layouts.flatMap((layout, row) =>
      OWNERS.map((owner, column) => ({ layout, owner, syncOptions: (row + column) % 2 ? SERVER_SIDE : undefined })),
    );
    const { shops, push, events } = await open(...wanted);
    const each = <T>(ask: (shop: Shop) => Promise<T>) => Promise.all(shops.map(ask));
    const forAll = <T>(value: T) => shops.map(() => value);
    await Promise.all(shops.map((shop, at) => editAll(shop, { byApply: wanted[at].owner === 'plain' })));
    const watches = await each((shop) => shop.watchReplicas());
    const lastOperations = () => each(async (shop) => (await shop.get()).status.operationState.startedAt);

    const before = await lastOperations();
    await push(changeAll(shops, { edition: 2 }));
    await each((shop) => shop.expectKept(EDITS));
    expect(await each((shop) => shop.lastDecision())).toMatchObject(forAll({ end: { outcome: 'nothing to sync' } }));
    await each((shop) => shop.poll());
    expect(await lastOperations()).toEqual(before);
    expect(await each((shop) => shop.syncs())).toEqual(forAll(1));

    const delivered: Partial<Values>[] = [];
    async function deliver(change: Partial<Values>, overwritten: string[] = []): Promise<void> {
      delivered.push(change);
      await push(changeAll(shops, change));
      await each((shop) => shop.expectKept(EDITS, ...delivered));
      await each((shop) => shop.poll());
      expect(await each((shop) => shop.syncs())).toEqual(forAll(1 + delivered.length));
      const records = (await each((shop) => shop.lastDecision())).map((decision) => ({
        outcome: decision.end.outcome,
        kept: decision.kept?.resources.toSorted(),
        overwritten: decision.overwritten?.resources ?? [],
      }));
      const kept = EDITED_FIELDS.filter((field) => !overwritten.includes(field));
      expect(records).toEqual(forAll({ outcome: 'synced', kept, overwritten }));
    }
    await deliver({ port: 8080, host: 'new.example.com' });
    await deliver({ image: 'web:2', mode: 'busy', size: 'large' });
    await deliver({ password: `${SECRET_MARK}-second` });
    await deliver({ memory: '256Mi' }, [MEMORY]);

    const overwrites = () => each((shop) => events('DriftOverwritten', shop));
    await expect.poll(overwrites).toMatchObject(forAll([{ message: expect.stringContaining(MEMORY) }]));
    expect(await Promise.all(watches.map((stop) => stop()))).toEqual(forAll([EDITS.replicas]));
  }, 900_000);
}
