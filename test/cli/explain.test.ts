import { describe, expect, test } from 'vitest';
import { startOperator } from '../rig/operator.js';

const short = (sha: string) => sha.slice(0, 7);

describe('pathgate explain', () => {
  test('answers in its first lines, and then lists the decisions with delivery, files, writes and end', async () => {
    const rig = await startOperator({ cart: {} }, { onDisk: true });
    const commits = [];
    for (const changed of [['cart'], ['cart'], []]) {
      commits.push(short(await rig.push(...changed)));
      await rig.step();
    }
    const { status, stdout } = await rig.pathgate('explain', 'cart', ...rig.state);
    expect([status, ...stdout.split('\n').slice(0, 4)]).toEqual([
      0,
      'argocd/cart: up to date',
      `Commit ${commits[1]} changed apps/cart/cm.yaml 5s ago.`,
      expect.stringMatching(`^Auto-sync synced ${commits[1]}, .* ago\\.$`),
      `Since then main has moved to ${commits[2]}, which changed nothing that it watches.`,
    ]);
    expect(stdout).toMatch(/Reads +apps\/cart\/cm.yaml\n/);
    expect(stdout.match(/^Decision \d: [^,]+/gm)).toEqual([
      `Decision 2: commit ${commits[1]}`,
      `Decision 1: commit ${commits[0]}`,
    ]);
    expect(stdout).toMatch(/delivery +push-2\n +files +apps\/cart\/cm.yaml\n +\+0s +permitted \w{7}\n +\+\ds +synced/);
    expect((await rig.json('explain', 'cart', '--limit', '1', ...rig.state)).decisions).toMatchObject([{ number: 2 }]);
  });

  test('gives the cause and the cure with exit status 1, and needs only a kubeconfig', async () => {
    const { pathgate } = await startOperator({ cart: { targetRevision: 'gone' } });
    const { status, stdout } = await pathgate('explain', 'cart');
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/^argocd\/cart: not served\n.*refs\/heads\/gone.*\nfix: restore it/),
    ]);
    expect((await pathgate('explain', 'a/b/c')).stderr).toContain('Give "name" or "namespace/name".');
  });
});
