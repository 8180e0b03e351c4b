// A marker in each place of an Application and of its files, against all that the checks print, post and store.

import { describe, expect, it } from 'vitest';
import { folderWith } from '../analysis/files/scratch.js';
import { configMap, connectedScene, resource } from '../analysis/preview/connected.js';
import { shops } from '../analysis/support.js';
import { callPathgate } from '../cases/in-process.js';
import { cart, deployedAt, scene } from '../cases/support.js';
import { REPO, startPipeline } from '../gate/harness.js';
import { leaksIn, MARKER as M, placesOn } from './places.js';

const URLS = [
  `https://u:${M}@example.com/acme/base`,
  `https://${M}@example.com/acme/base`,
  `https://u:${M}/${M}@example.com/acme/base`,
  `https://u:${M}?${M}@example.com/acme/base`,
  `https://example.com/acme/base?token=${M}`,
  `git@example.com:acme/base?token=${M}`,
];
const withChart = (more: object) => ({ 'Chart.yaml': 'apiVersion: v2\nname: c\nversion: 1.0.0\n', ...more });

const PLACES = Object.entries({
  ...placesOn('example.com'),
  ...Object.fromEntries(
    URLS.flatMap((url, at) =>
      Object.entries({
        repository: { source: { repoURL: url } },
        'value-file': { files: withChart({}), source: { helm: { valueFiles: [url] } } },
        component: { files: { 'kustomization.yaml': '{}' }, source: { kustomize: { components: [url] } } },
        base: { files: { 'kustomization.yaml': JSON.stringify({ resources: [url], patches: [{ path: url }] }) } },
        'inflated-chart': {
          files: { 'kustomization.yaml': JSON.stringify({ helmCharts: [{ name: 'a', repo: url }] }) },
        },
        dependency: { files: { 'Chart.yaml': JSON.stringify({ dependencies: [{ name: 'a', repository: url }] }) } },
      }).map(([name, place]) => [`${name}-${at}`, place]),
    ),
  ),
  'broken-kustomization': { files: { 'kustomization.yaml': `secretGenerator: [{literals: [*${M}` } },
  'tagged-kustomization': { files: { 'kustomization.yaml': `secretGenerator: !${M} a` } },
  'broken-values': { files: withChart({ 'values.yaml': `a: *${M}` }) },
  'broken-override': { files: withChart({ '.argocd-source.yaml': `helm: {values: "${M}\\q` }) },
  'inline-patch': {
    files: {
      'kustomization.yaml': JSON.stringify({ patchesStrategicMerge: [`stringData: {a: ${M}}`, `a:\n  b: ${M}`] }),
    },
  },
  'inline-generator': {
    files: { 'kustomization.yaml': JSON.stringify({ generators: [`kind: X\nliterals: [a=${M}]`] }) },
  },
  plugin: { source: { plugin: { env: [{ name: 'A', value: M }], parameters: [{ name: 'a', map: { a: M } }] } } },
  malformed: { source: { helm: { valueFiles: M, parameters: M } } },
});

/** Every folder has a file that `CHANGE` edits. */
const filesWith = (text: string, own: boolean) =>
  Object.fromEntries(
    PLACES.flatMap(([name, { files }]) =>
      Object.entries({ ...(own && files), 'a.yaml': text }).map(([path, content]) => [`apps/${name}/${path}`, content]),
    ),
  );
const [BEFORE, CHANGE] = [filesWith('a: 1', false), filesWith('a: 2', true)];
const sourceOf = (name: string, source: object, repoURL: string) => ({
  ...{ repoURL: repoURL.replace('//', `//ci:${M}@`), path: `apps/${name}`, targetRevision: 'main' },
  ...source,
});

describe('no secret is printed', () => {
  const values = `password: ${M}\nhost: `;
  const sets = Object.entries({
    unparsed: { goTemplate: true, source: { helm: { values: `${values}{{ nope }}` } } },
    unclosed: { goTemplate: true, source: { helm: { values: `${values}{{ "${M}` } } },
    failing: { goTemplate: true, source: { helm: { values: `${values}{{ index .nope 1 "${M}" }}` } } },
    patched: { goTemplate: true, templatePatch: `spec: ${M}: *${M}` },
    elsewhere: { generators: URLS.map((repoURL) => ({ git: { repoURL, revision: 'main', files: [{ path: '*' }] } })) },
    listed: { generators: [{ list: { elements: [], elementsYaml: `- a: *${M}` } }] },
  }).map(([name, set]) => {
    const { metadata, spec, ...rest } = shops(set);
    if (set.goTemplate) Object.assign(spec.template, { metadata: { name } });
    if (set.goTemplate) spec.template.spec.source.path = 'apps/cart';
    return { ...rest, metadata: { ...metadata, name }, spec };
  });

  it.for([[[]], [['--json']]])('by doctor, affected or replay, with %j', async ([args], context) => {
    const git = scene(context, BEFORE);
    const push = git.push(CHANGE);
    const checkout = folderWith({});
    git.git(['clone', '--quiet', '.', checkout]);
    for (const [name, url] of [['fleet', `https://ci:${M}@github.com/acme/fleet`], ...URLS.entries()]) {
      for (const dir of [git.dir, checkout]) git.git(['-C', dir, 'remote', 'add', `${name}`, url]);
    }
    const apps = PLACES.map(([name, { source }]) =>
      deployedAt(cart(name, { spec: { source: sourceOf(name, source, 'https://github.com/acme/fleet') } }), git.first),
    );
    const objects = [...apps, ...sets];
    const runs = [
      await callPathgate(['doctor', '--apps', git.save(objects), '--repo', checkout, '--all', ...args]),
      await git.affected('main~1', 'main', objects, { args }),
      await git.replay([push], objects, { args }),
    ];
    for (const { stdout } of runs) expect(stdout).toContain('base-password');
    expect(runs[0].stdout).toMatch(/remote-input.*applicationset-|applicationset-.*remote-input/s);
    expect(leaksIn(runs.map(({ stdout, stderr }) => stdout + stderr).join())).toEqual([]);
  });

  it.for([`a: *${M}`, `a: !${M} b`, `a: "${M}\\q"`, `{"kind": "Application", "a": ${M}"`, `a: !!int ${M}`])(
    'of a file that cannot be parsed: %s',
    async (text, context) => {
      const git = scene(context);
      const runs = [await git.affected('main', 'main', text), await git.replay([text], [cart('cart')])];
      expect(runs.map(({ status }) => status)).toEqual([1, 1]);
      expect(leaksIn(JSON.stringify(runs))).toEqual([]);
    },
  );

  it.for(['GITHUB_SERVER_URL', 'GITHUB_API_URL', 'ARGOCD_SERVER'])('of a URL in %s', async (variable, context) => {
    const env = { [variable]: URLS[0], ARGOCD_AUTH_TOKEN: M, GITHUB_TOKEN: M, GITHUB_WEBHOOK_SECRET: M };
    const { stdout, stderr } = await callPathgate(['serve', '--state', scene(context).dir], { env });
    expect(stderr).toContain(variable);
    expect(leaksIn(stdout + stderr)).toEqual([]);
  });
});

it('no secret is stored, logged or queued of what the gate reads', async () => {
  const rig = await startPipeline({}, { files: BEFORE });
  for (const [name, { source }] of PLACES) {
    rig.cluster.put(
      rig.deployed(name, { paths: null, spec: { source: sourceOf(name, source, rig.github.repoUrl(REPO)) } }),
    );
  }
  await rig.sweep();
  await rig.pushed(CHANGE);
  await rig.sweep();
  expect(rig.permitted()).toEqual(expect.arrayContaining(['parameters', 'base-0', 'broken-values']));
  const explained = await Promise.all(PLACES.map(([name]) => rig.explain(name)));
  const packed = await Promise.all([rig.store.inferred.all(), rig.store.indexes.all()]);
  const all = [rig.logs, rig.sent, rig.calls.table, packed, await rig.guard(), explained];
  expect(leaksIn(JSON.stringify(all))).toEqual([]);
});

it("a preview's diff shows where inline values and URLs change, and none of their secrets", async () => {
  const child = (tag: number) =>
    resource(
      'Application',
      'child',
      { spec: { source: { repoURL: URLS[0], helm: { values: `password: child${M}\nreplicas: ${tag}` } } } },
      'argoproj.io/v1alpha1',
    );
  const rendered = (level: string) => configMap({ level, plain: M, packed: btoa(M), url: `${URLS[1]}?sig=${M}` });
  const rig = await connectedScene({ cart: {} }, [child(1), rendered('info')]);
  await rig.edit('cart', { spec: { source: { helm: { parameters: [{ name: 'password', value: M }] } } } });
  await rig.sweep();
  const comment = await rig.propose({ cart: [child(2), rendered('debug')] });
  for (const line of [/\+ +replicas: 2/, /password: \*\*\*/, /\+ +level: debug/, /plain: \*\*\*/])
    expect(comment).toMatch(line);
  expect(leaksIn(comment)).toEqual([]);
});
