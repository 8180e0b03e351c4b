import { load as parse } from 'js-yaml';
import { expect, test } from 'vitest';
import { formatPinned } from '../../lib/core/config/pin-annotations.js';
import { runPathgate } from '../rig/cli.js';
import { applicationManifest } from '../rig/manifests.js';
import { useWorld } from './set-up.js';

const world = useWorld({ applicationSet: true });

async function pathgate(...args) {
  const env = { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url };
  return JSON.parse((await runPathgate([...args, '--yes', '--json'], { env })).stdout).applications[0];
}

const pinAnnotations = (sha) => ({ 'pathgate/track': 'main', 'pathgate/pinned': formatPinned('1', [sha]) });

/** Synced at its first commit, while `main` has a second one with two replicas. */
async function pinnedApp(lastPinned: 'first' | 'second') {
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp();
  const commits = { first: fleet.head(), second: lastPinned === 'second' && fleet.commit(app.files({ replicas: 2 })) };
  const annotations = pinAnnotations(commits[lastPinned]);
  await world.kubernetes.create(
    applicationManifest(app.name, fleet.url, { mode: 'pin', targetRevision: commits.first, annotations }),
  );
  await app.synced();
  return app;
}

test.concurrent('release warns of drift, which Argo CD then does revert', async () => {
  const app = await pinnedApp('first');
  await app.scale(5);
  await app.poll();
  await app.idle();
  expect(await app.replicas()).toBe(5);
  expect(await pathgate('release', app.name)).toMatchObject({
    outcome: 'done',
    warnings: [expect.stringContaining('drift')],
  });
  await app.waitForReplicas(1);
});

test.concurrent('release warns of a held rollback, which Argo CD then does undo', async () => {
  const app = await pinnedApp('second');
  expect(await app.replicas()).toBe(1);
  expect((await pathgate('release', app.name)).warnings).toEqual([expect.stringContaining('rollback')]);
  await app.waitForReplicas(2);
});

test.concurrent('release of an Application that is in sync warns of nothing, and starts no sync', async () => {
  const app = await pinnedApp('first');
  expect(await pathgate('release', app.name)).toMatchObject({ outcome: 'done', warnings: [] });
  await app.waitFor(({ status }) => status.sync.comparedTo.source.targetRevision === 'main');
  await app.synced();
  expect(await app.syncs()).toBe(1);
});

/** Pins as pathgate would, lets the owner write the Application again, and gives what is left. */
async function pinSurvives(app, sha, makeOwnerWrite) {
  await app.waitFor(({ metadata }) => metadata.annotations['pathgate/mode'] === 'pin');
  await app.patch({ metadata: { annotations: pinAnnotations(sha) }, spec: { source: { targetRevision: sha } } });
  await makeOwnerWrite({ labels: { written: 'again' } });
  const { metadata, spec } = await app.waitFor((written) => written.metadata.labels?.written);
  expect(spec.source.targetRevision).toBe(sha);
  expect(metadata.annotations).toMatchObject(pinAnnotations(sha));
}

const adviceOf = ({ problems: [{ fix }] }) =>
  fix
    .split(/^\S.*\n/m)
    .slice(1)
    .map((text) => parse(text));

test.concurrent('the change that enroll prints makes an ApplicationSet leave a pin alone', async () => {
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp();
  const { metadata, spec } = applicationManifest(app.name, fleet.url);
  const generators = [{ list: { elements: [{ one: 'only' }] } }];
  await world.kubernetes.create({
    kind: 'ApplicationSet',
    metadata: { name: 'shops' },
    spec: { generators, template: { metadata, spec } },
  });
  await app.synced();

  const change = (patch) => world.kubernetes.patch('ApplicationSet', 'shops', patch);
  await change(adviceOf(await pathgate('enroll', app.name, '--repo', fleet.dir))[0]);
  await pinSurvives(app, fleet.head(), (metadata) => change({ spec: { template: { metadata } } }));
  const env = { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url };
  const { stdout } = await runPathgate(['doctor', '--repo', fleet.dir, '--selector', 'written', '--json'], { env });
  expect(JSON.parse(stdout).findings.filter((finding) => finding.app === app.key)).toEqual([]);
});

test.concurrent('the change that enroll prints makes a parent leave a pin alone', async () => {
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp();
  const parent = await fleet.createApp();
  const child = applicationManifest(app.name, fleet.url);
  async function deployChild(metadata) {
    Object.assign(child.metadata, metadata);
    const commit = fleet.commit({ [`${parent.path}/child.json`]: JSON.stringify(child) });
    await parent.idle();
    await parent.annotate({ 'argocd.argoproj.io/refresh': 'hard' });
    await parent.synced(commit);
  }
  await deployChild({});
  await app.synced();

  const [inManifest, inParent] = adviceOf(await pathgate('enroll', app.name, '--repo', fleet.dir));
  await parent.patch(inParent);
  await deployChild({ annotations: { ...child.metadata.annotations, ...inManifest.metadata.annotations } });
  await pinSurvives(app, fleet.head(), deployChild);
});
