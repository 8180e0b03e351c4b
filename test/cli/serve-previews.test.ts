import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { isolatedPreviews } from '../../lib/analysis/preview/process.js';
import { previewScene } from '../analysis/preview/scene.js';
import { fleetOf, REPO } from '../gate/harness.js';
import { eventually, scratch, scriptedServer, writeKubeconfig } from '../hosts/support.js';
import { refusal } from '../rig/github/http.js';
import { applicationManifest } from '../rig/manifests.js';
import { startServe } from '../rig/serve.js';

// The child process that makes previews. The readers are bounded, so a planted fault stands for the next costly input.

const EDIT = { 'apps/app-0/cm.yaml': 'edited' };
const NO_PREVIEW = /No preview of.*went past a limit/s;

function script(source: string): URL {
  const file = join(scratch(), 'script.mjs');
  writeFileSync(file, source);
  return pathToFileURL(file);
}

describe('serve --pull-requests', () => {
  /** Whichever process asks GitHub for the merge base of a marked commit never comes back. */
  const faults = ({ spins, grows }) => `
    import { writeSync } from 'node:fs';
    const { fetch } = globalThis;
    globalThis.fetch = (url, init) => {
      if (url.includes('...${spins}')) for (writeSync(1, JSON.stringify({ message: 'spins', pid: process.pid }) + '\\n'); ; );
      if (url.includes('...${grows}')) for (const held = []; ; ) held.push(Array(10_000_000).fill(0.5));
      return fetch(url, init);
    };`;

  it('outlives a preview that takes all its memory, works on beside one that never ends, and stops', async () => {
    const scene = await previewScene(fleetOf(1));
    const [growing, sound, spinning] = ['a', 'b', 'c'].map((text) => scene.open({ 'apps/app-0/cm.yaml': text }));
    const app = applicationManifest('app-0', scene.github.repoUrl(REPO));
    Object.assign(app.metadata, { uid: 'u', resourceVersion: '1' });
    const cluster = await scriptedServer(({ url }) => {
      if (url.includes('/applications/app-0')) return [200, app];
      return url.includes('/guards/') ? [404] : [200, { items: url.includes('/applications?') ? [app] : [] }];
    });
    const serve = await startServe({
      kubeconfig: writeKubeconfig(scratch(), cluster.url),
      github: scene.github,
      args: ['--pull-requests'],
      env: { NODE_OPTIONS: `--import ${script(faults({ spins: spinning.head(), grows: growing.head() }))}` },
    });
    onTestFinished(serve.kill);

    for (const { opened } of [growing, sound, spinning]) await serve.deliver(opened, { event: 'pull_request' });
    const { pid } = await serve.waitForLog(({ message }) => message === 'spins');
    expect(growing.bodies()).toEqual([expect.stringMatching(NO_PREVIEW)]);
    expect(serve.logs()).toContainEqual(expect.objectContaining({ cause: expect.stringContaining('1536 MB') }));
    expect(sound.bodies()).toEqual([expect.stringContaining('1 of 1')]);

    expect((await fetch(`${serve.url}/healthz`)).status).toBe(200);
    const push = scene.push(EDIT);
    const { id, status } = await serve.deliver(push);
    expect(status).toBe(202);
    await serve.waitForLog(({ message, delivery }) => message === 'wrote' && delivery === id);

    expect(await serve.stop()).toBe(0);
    expect(spinning.bodies()).toEqual([expect.stringContaining('No preview of')]);
    await eventually(() => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
  });
});

describe('a child process', () => {
  const built = (file: string) => JSON.stringify(new URL(`../../dist/lib/${file}.js`, import.meta.url));

  async function isolated(source: string, limits = { seconds: 120, megabytes: 500 }) {
    const scene = await previewScene(fleetOf(1));
    const { apiUrl } = scene.github;
    const github = { apiUrl, auth: async () => 'ghp_test', table: scene.table };
    const previews = isolatedPreviews(script(source), scene.wiring, github, limits);
    onTestFinished(previews.stop);
    scene.handlers.previews = previews.handle;
    return scene;
  }

  /** A child that does this in place of a preview. */
  const doing = (body: string) => `
    import { connect } from ${built('hosts/channel')};
    const parent = connect(process, (message) => process.send(message), { async previewOf(repo) { ${body} } });`;

  it('is ended when its time is up, and the preview is not tried again', async () => {
    const scene = await isolated(doing('for (;;);'), { seconds: 0.2, megabytes: 500 });
    const pull = scene.open(EDIT);
    await scene.preview(pull.opened);
    expect(pull.bodies()).toEqual([expect.stringMatching(NO_PREVIEW)]);
    expect(scene.logs).toContainEqual(expect.objectContaining({ cause: 'The preview was ended after 0.2 seconds.' }));
    expect([scene.broker.held, scene.buried]).toEqual([[], []]);
  });

  it('passes on how long GitHub asks it to wait, and keeps that in the table', async () => {
    const scene = await isolated(
      `import { answerPreviews } from ${built('analysis/preview/process')}; answerPreviews({});`,
    );
    const limited = refusal(403, 'You have exceeded a secondary rate limit.', { 'retry-after': '600' });
    scene.overrides.push(({ path }) => (path.includes('/git/') ? limited : undefined));
    await scene.preview(scene.open(EDIT).opened);
    expect(scene.broker.held).toMatchObject([{ queue: 'waits', delaySeconds: 600 }]);
    expect(await scene.table.query('github-limit')).toMatchObject([{ sort: expect.stringMatching(/:previews$/) }]);
  });
});
