import { once } from 'node:events';
import { createServer } from 'node:http';
import { loadAll } from 'js-yaml';
import { describe, expect, onTestFinished, test } from 'vitest';
import { EDITED_AT, edited, managed, manifest, type Pair, patchOf } from '../drift/patch-support.js';
import { HOUR } from '../rig/fleet.js';
import { runHere, startOperator } from '../rig/operator.js';

const DEPLOYMENT = manifest('apps/v1', 'Deployment', 'cart', {
  spec: { replicas: 1, template: { spec: { containers: [{ name: 'cart', image: 'cart:1', args: ['-v'] }] } } },
});
const SCALED = edited(DEPLOYMENT, ({ spec }) => Object.assign(spec, { replicas: 5 }));
const config = (data: object, name = 'cart') => manifest('v1', 'ConfigMap', name, { data });

/** `resources` is what Argo CD's API says of each Application, and those are OutOfSync. A number is a status. */
async function start(resources: Record<string, ReturnType<typeof managed>[] | number>, apps = {}) {
  const asked = new Set<string>();
  const server = createServer((request, response) => {
    const [name, part] = new URL(request.url, 'http://localhost').pathname.split('/').slice(4);
    asked.add(name);
    const own = resources[name] ?? [];
    if (typeof own === 'number') return response.writeHead(own).end('{}');
    const manifests = own.flatMap(({ target }) => (target ? JSON.stringify(target) : []));
    const items = own.map(({ live = null, target = null, ...key }) => ({
      ...{ ...key, liveState: JSON.stringify(live), targetState: JSON.stringify(target) },
    }));
    return response.end(JSON.stringify(part === 'manifests' ? { manifests } : { items }));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = { ARGOCD_SERVER: `http://127.0.0.1:${server.address().port}`, ARGOCD_AUTH_TOKEN: 'token' };
  const all = { ...Object.fromEntries(Object.keys(resources).map((name) => [name, {}])), ...apps };
  const rig = await startOperator(all, { env });
  for (const name of Object.keys(resources)) {
    await rig.edit(name, { spec: { destination: { namespace: 'shop' } } });
    await rig.drift(name);
  }
  rig.clock.time = Date.parse(EDITED_AT) + 2 * HOUR;
  return { ...rig, asked };
}

const withEdits = (...pairs: Pair[]) => start({ cart: pairs.map((pair) => managed(pair)) });

async function listOf(...pairs: Pair[]): Promise<string[]> {
  const { stdout } = await (await withEdits(...pairs)).pathgate('drift');
  return [...stdout.matchAll(/^ {2}(.*?)(?: {2}\(.*\))?$/gm)].map(([, text]) => text);
}

describe('pathgate drift', () => {
  test('shows an edit with its manager and its age, and as JSON', async () => {
    const rig = await withEdits(SCALED);
    const stdout = 'argocd/cart\n  Deployment/cart spec.replicas: 1 → 5  (kubectl-edit, 2h ago)\n';
    expect(await rig.pathgate('drift')).toEqual({ status: 0, stdout, stderr: '' });
    const edit = {
      ...{ group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'cart', field: 'spec.replicas' },
      ...{ change: 'changed', deployed: 1, live: 5, manager: 'kubectl-edit', time: EDITED_AT },
    };
    expect(await rig.json('drift')).toEqual({
      applications: [{ app: 'argocd/cart', edits: [edit], warnings: [], problems: [] }],
    });
  });

  test('words each kind of edit', async () => {
    const keys: Pair = [config({ gone: 'old', port: '80' }), config({ port: 'two words', new: 'true' })];
    expect(await listOf(keys, [DEPLOYMENT, undefined], [undefined, config({}, 'extra')])).toEqual([
      'ConfigMap/cart data.gone: removed old',
      'ConfigMap/cart data.port: "80" → "two words"',
      'ConfigMap/cart data.new: added "true"',
      'Deployment/cart: deleted',
      'ConfigMap/extra: created',
    ]);
  });

  test('clips long values around where they differ, and keeps them on one safe line', async () => {
    const file = (size: string) => config({ file: `${'same\n'.repeat(50)}size=${size}\n${'rest\n'.repeat(50)}` });
    const [line, ...more] = await listOf([file('1'), file('2\u202e\u001b')]);
    expect(line).toMatch(/^ConfigMap\/cart data.file: ….*\\nsize=1\\n.*… → ….*\\nsize=2\\u202e\\u001b\\n.*…$/);
    expect([line.length < 170, more]).toEqual([true, []]);
  });

  test('names the namespace where edits are in several', async () => {
    const elsewhere = manifest('v1', 'ConfigMap', 'cart', { metadata: { namespace: 'edge' } });
    expect(await listOf([config({}), undefined], [elsewhere, undefined])).toEqual([
      'shop: ConfigMap/cart: deleted',
      'edge: ConfigMap/cart: deleted',
    ]);
  });

  test("shows no Secret's value in any form, even if Argo CD has not masked it", async () => {
    const secret = (name: string, data: object, metadata = {}) => manifest('v1', 'Secret', name, { data, metadata });
    const marks = { labels: { debug: 'on' }, annotations: { copy: 'hunter2' } };
    const rig = await withEdits(
      [secret('db', { key: 'hunter1', gone: 'hunter1' }), secret('db', { key: 'hunter2', new: 'hunter2' }, marks)],
      [undefined, secret('made', { key: 'hunter2' })],
      [secret('lost', { key: 'hunter1' }), undefined],
    );
    const outputs = [];
    for (const flags of [[], ['--json'], ['--patch']]) outputs.push((await rig.pathgate('drift', ...flags)).stdout);
    const [list, , patch] = outputs;
    expect(outputs.join()).not.toContain('hunter');
    expect(list).toContain('Secret/db data.key: changed, with its value hidden');
    expect(patch).toMatch(/^# Secret\/db data.key: changed.*^# Secret\/made: created/ms);
    expect(loadAll(patch)).toEqual([
      manifest('v1', 'Secret', 'db', { metadata: { labels: marks.labels } }),
      manifest('v1', 'Secret', 'lost', { $patch: 'delete' }),
    ]);
  });

  test("leaves out a program's changes", async () => {
    const rig = await start({ cart: [managed(SCALED, 'kube-controller-manager')] });
    expect(await rig.pathgate('drift')).toEqual({ status: 0, stdout: 'No hand edits.\n', stderr: '' });
    expect(await rig.pathgate('drift', '--patch')).toEqual({ status: 0, stdout: '', stderr: 'No hand edits.\n' });
  });

  test('asks only about those that are served and OutOfSync, unless one is named', async () => {
    const apps = { synced: {}, off: { annotations: { 'pathgate/mode': 'off' } }, web: { labels: { tier: 'web' } } };
    const rig = await start({ cart: [], off: [], web: [] }, apps);
    async function askedBy(...args: string[]): Promise<string[]> {
      rig.asked.clear();
      await rig.pathgate('drift', ...args);
      return [...rig.asked].sort();
    }
    expect(await askedBy()).toEqual(['cart', 'web']);
    expect(await askedBy('--selector', 'tier=web', '--namespace', 'argocd')).toEqual(['web']);
    expect(await askedBy('synced', 'argocd/off')).toEqual(['off', 'synced']);
    rig.failing.guards = 403;
    expect(await askedBy()).toEqual(['cart', 'web']);
  });

  test('reports each failure beside the patch of the others', async () => {
    const rig = await start({ mail: 403, cart: [managed(SCALED)] });
    const { status, stdout, stderr } = await rig.pathgate('drift', 'mail', 'typo', 'cart', '--patch');
    expect([status, loadAll(stdout)]).toEqual([1, [{ ...DEPLOYMENT, spec: { replicas: 5 } }]]);
    expect(stderr).toMatch(/^Cannot read argocd\/mail: .*does not let.*\nCannot read argocd\/typo: .*no such.*\n$/);
    const { applications } = await rig.json('drift');
    expect(applications.map(({ problems }) => problems[0]?.code).sort()).toEqual(['drift-unread', undefined]);
  });

  test('doubts a deletion after a sync that failed', async () => {
    const rig = await withEdits([DEPLOYMENT, undefined]);
    await rig.edit('cart', { status: { operationState: { phase: 'Failed' } } });
    expect((await rig.pathgate('drift', '--patch')).stdout).toContain('# Its last sync did not succeed');
  });

  test('has nothing to compare with before the first sync', async () => {
    const rig = await withEdits([DEPLOYMENT, undefined]);
    await rig.edit('cart', { status: { operationState: null, history: null } });
    expect(await rig.pathgate('drift')).toMatchObject({ status: 0, stdout: 'No hand edits.\n' });
    expect(await rig.pathgate('drift', 'cart')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('no record of a sync'),
    });
  });

  test.for([
    [[], 1, 'Set ARGOCD_SERVER'],
    [['cart', '--selector', 'a=b'], 2, 'in one way'],
    [['--json', '--patch'], 2, 'cannot be used with'],
  ])('refuses %j with no connection', async ([args, status, message]) => {
    const result = await runHere(['drift', ...args], { env: { ARGOCD_SERVER: '', ARGOCD_AUTH_TOKEN: '' } });
    expect(result).toEqual({ status, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('a patch', () => {
  test('quotes what YAML 1.1 would misread, and escapes what a terminal would', () => {
    const patch = patchOf([config({}), config({ a: 'no', b: '1_000', '\u202e': 'one\n\u202etwo' })]);
    expect(patchOf([config({}), config({ a: 'no', b: '1_000' })])).toContain('a: "no"\n  b: "1_000"\n');
    expect(patch).toContain('"\\u202e": "one\\n\\u202etwo"\n');
  });

  test('leaves defaults out of a list that it gives whole', () => {
    const service = (ports: object[], metadata = {}) =>
      manifest('v1', 'Service', 'cart', { metadata, spec: { ports } });
    const fieldsV1 = { 'f:spec': { 'f:ports': { 'k:{"port":80}': { 'f:targetPort': {} } } } };
    const live = service([{ port: 80, targetPort: 81, nodePort: 30001 }], { managedFields: [{ fieldsV1 }] });
    expect(loadAll(patchOf([service([{ port: 80 }]), live]))).toEqual([
      service([{ port: 80, targetPort: 81 }, { $patch: 'replace' }]),
    ]);
  });

  test('gives a created resource as a manifest in a comment', () => {
    const created = config({ file: 'one\n---\ntwo\n' });
    const patch = patchOf([undefined, created]);
    const uncommented = patch.split('\n').slice(2).join('\n').replace(/^# /gm, '');
    expect(patch.trimEnd()).not.toMatch(/^[^#]/m);
    expect(loadAll(uncommented)).toEqual([{ ...created, metadata: { name: 'cart', namespace: 'shop' } }]);
  });
});
