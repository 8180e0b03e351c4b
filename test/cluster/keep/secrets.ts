import { expect, test } from 'vitest';
import { applicationManifest } from '../../rig/manifests.js';
import { leaksIn, placesOn } from '../../secrets/places.js';
import type { KeepRig } from './scene.js';
import { textUnder } from './subjects.js';

const ONE_RETRY = { limit: 1, backoff: { duration: '1s' } };

const messagesOf = ({ status }): string =>
  [status.operationState, ...(status.conditions ?? [])].map((part) => part?.message ?? '').join('\n');

export function secrets({ world, gate, ask, waitForCache }: KeepRig) {
  test('reports each failure with its cause, and with none of the secrets that Argo CD quotes', async () => {
    const { kubernetes, argo } = world;
    const fleet = await world.createFleet();
    const places = [];
    for (const [name, place] of Object.entries(placesOn(new URL(fleet.url).host))) {
      places.push({ ...place, app: await fleet.prepareApp(name), isServed: !place.source?.repoURL });
    }
    await Promise.all(
      places.map(async ({ app, source, syncOptions, live, isServed }) => {
        if (live) await kubernetes.create({ ...live, metadata: { name: 'a', namespace: app.name } });
        const syncPolicy = { syncOptions, retry: ONE_RETRY };
        const manifest = applicationManifest(app.name, fleet.url, { paths: null, syncPolicy });
        Object.assign(manifest.spec.source, source);
        await kubernetes.create(manifest);
        await app.waitFor(({ status, operation }) => !operation && (status?.conditions ?? status?.history));
        if (isServed) await waitForCache(app, fleet, () => true);
      }),
    );
    const broken = places.flatMap(({ app, files = {} }) =>
      Object.entries(files).map(([path, text]) => [`${app.path}/${path}`, text]),
    );
    await gate.deliver(fleet.push(Object.fromEntries(broken)));

    // An Application whose files were still missing may have failed once before.
    const failureOf = ({ key }) =>
      gate.serve.logs().findLast(({ app, message }) => app === key && message === 'a change was not deployed')?.cause;
    const eventsOf = async ({ name }) =>
      (await kubernetes.list('Event')).flatMap(({ source, involvedObject, message }) =>
        source.component === 'pathgate' && involvedObject.name === name ? message : [],
      );
    for (const { app, cause } of places.filter(({ isServed }) => isServed)) {
      await expect.poll(() => failureOf(app), { message: app.name }).toMatch(cause);
      await expect.poll(async () => (await eventsOf(app)).join(), { message: app.name }).toMatch(cause);
      expect((await gate.decisions(app))[0].end.message).toMatch(cause);
    }
    // This is what would have got out.
    for (const { app } of places) {
      const isQuoted = app.name !== 'secret-by-patch' || argo.version.startsWith('2.');
      expect(leaksIn(messagesOf(await app.get())).length > 0, app.name).toBe(isQuoted);
    }

    await gate.sweep();
    const asked = await Promise.all([
      ask('status', '--all'),
      ask('status', '--json'),
      ...['repo-url', 'chart-url', 'immutable-job'].map((name) => ask('explain', name)),
    ]);
    const [status, , ...explained] = asked.map(({ stdout }) => stdout.replace(/\s+/g, ' '));
    expect(places.filter(({ cause, isServed }) => isServed && !cause.test(status))).toEqual([]);
    expect(explained).toEqual(
      [/invalid port/, /not a valid chart/, /is immutable/].map((cause) => expect.stringMatching(cause)),
    );
    const written = kubernetes.writes().filter(({ uri }) => !uri.includes('/applications/'));
    expect(leaksIn(JSON.stringify([asked, written, gate.serve.output(), textUnder(gate.serve.state)]))).toEqual([]);
  });
}
