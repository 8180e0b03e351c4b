import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { addPullRequests } from '../../rig/github/pull-requests.js';
import { applicationManifest } from '../../rig/manifests.js';
import { kubectl } from '../guard/scene.js';
import type { KeepRig } from './scene.js';

const SAMPLES = readFileSync('events/fleet.fi', 'utf8');
const [FIRST, RELEASE] = [...SAMPLES.matchAll(/apps\/cart\/deployment.yaml\ndata <<END\n(.*?)END/gs)].map(
  ([, text]) => ({
    'apps/cart/deployment.yaml': text,
  }),
);
const timeless = (text: string): string => text.replace(/, [^,()]+\)$/gm, ')');

/** The README's first example, line by line, and what its reader would do next. */
export function readme({ world, gate, settle, run, json }: KeepRig) {
  test('prints what the README shows, previews it, and gives a patch that ends the drift', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp('cart');
    fleet.commit(FIRST);
    await world.kubernetes.create(applicationManifest('cart', fleet.url, { paths: null }));
    await app.synced();
    await settle(app, fleet);
    const pulls = addPullRequests(world.github, fleet.name, fleet);

    async function release(): Promise<string> {
      await app.poll();
      const pull = pulls.open(RELEASE);
      await gate.serve.deliver(pull.opened, { event: 'pull_request' });
      await expect.poll(pull.bodies).toHaveLength(1);
      expect(pull.bodies()[0]).toMatch(/would stay: `Deployment\/cart spec.replicas`, .*limits.memory`\n/);
      expect(pull.bodies()[0]).toMatch(/\n- +- image: .*cart:1.8.2\n\+ +- image: .*cart:1.9.0\n/);
      await gate.deliver(fleet.push(RELEASE));
      await app.waitFor(({ status }) => status.history.length === 2);
      await settle(app, fleet);
      await app.waitFor(({ status }) => status.sync.status === 'OutOfSync');
      return '';
    }

    const [, example] = /```console\n(.*?)```/s.exec(readFileSync('README.md', 'utf8'));
    const steps = [...example.matchAll(/^\$ (\w+) (.*?)(?: +#.*)?\n((?:[^$].*\n)*)/gm)];
    expect(steps.map(([, program]) => program)).toEqual(['kubectl', 'kubectl', 'git', 'kubectl', 'pathgate']);
    for (const [line, program, rest, shown] of steps) {
      const args = rest.replaceAll("'", '').split(' ');
      const printed = await {
        kubectl: () => kubectl(world, ['--namespace', 'cart', ...args], ''),
        git: release,
        pathgate: async () => (await run(...args)).stdout,
      }[program]();
      expect(timeless(printed).trimEnd(), line).toBe(timeless(shown).trimEnd());
    }

    const kustomization = { resources: ['deployment.yaml'], patches: [{ path: 'hand-edits.yaml' }] };
    await gate.deliver(
      fleet.push({
        'apps/cart/hand-edits.yaml': (await run('drift', 'cart', '--patch')).stdout,
        'apps/cart/kustomization.yaml': JSON.stringify(kustomization),
      }),
    );
    await app.waitFor(({ status }) => status.sync.status === 'Synced' && status.sync.revision === fleet.head());
    await settle(app, fleet);
    expect((await run('drift', 'cart')).stdout).toBe('No hand edits.\n');
    expect((await json('explain', 'cart')).state).toBe('up to date');
    expect((await world.kubernetes.get('Deployment', 'cart/cart')).spec.replicas).toBe(5);
  });
}
