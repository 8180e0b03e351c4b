import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { readManifests } from '../../../lib/analysis/files/manifests.js';
import { InputError } from '../../../lib/common/errors.js';
import { SCALAR_DOCUMENT, SCALAR_SPEC } from './scalars.js';
import { fileWith, folderWith, SAVED_AS } from './scratch.js';

const read = (path) => readManifests(path, { namespace: 'argocd' });
const names = (located) => located.map(({ object }) => object.metadata.name);
const app = (name, fields = {}) => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Application',
  metadata: { name },
  spec: { project: 'default', destination: {}, sources: [{ repoURL: 'a "]} // b' }, { repoURL: 'c', path: 'café' }] },
  ...fields,
});
const [cart, mail] = [app('cart'), app('mail')];
const yaml = (...documents) => documents.map((document) => dump(document, { noRefs: true })).join('---\n');
const json = (value) => JSON.stringify(value, null, 2);
const bare = ({ metadata, spec }) => ({ metadata, spec });

const FORMS = [
  ['documents', 'a.yaml', `# fleet\n---\n---\n${yaml(cart, mail)}---\n# end\n`],
  ['a YAML List', 'a.yml', yaml({ apiVersion: 'v1', kind: 'List', items: [cart, mail] })],
  ['a YAML array', 'a.yaml', yaml([cart, mail])],
  ['a JSON List', 'a.json', json({ apiVersion: 'v1', items: [cart, mail], kind: 'List' })],
  ['an ApplicationList', 'a.json', json({ kind: 'ApplicationList', items: [cart, mail].map(bare) })],
  ['a list with no kind', 'a.json', json({ metadata: { resourceVersion: '1' }, items: [cart, mail].map(bare) })],
  ['a list whose kind is misspelt', 'a.yaml', yaml({ kind: 'list', items: [cart, mail] })],
  ['what the argocd command prints', 'a.json', json([cart, mail].map(bare))],
  ['JSON indented with tabs', 'a.json', JSON.stringify([cart, mail], null, '\t')],
  ['JSON as YAML documents', 'a.yaml', `${json(cart)}\n---\n${json(mail)}`],
];

describe('readManifests on a file', () => {
  it.each(FORMS)('reads %s, with the line of each field', async (_, name, text) => {
    const { applications } = await read(fileWith(text, name));
    expect(applications.map(({ object }) => object)).toMatchObject([cart, mail].map(bare));
    const lines = text.split('\n');
    const second = applications[1];
    expect(lines[second.lineOf(['metadata', 'name']) - 1]).toContain('mail');
    expect(second.lineOf(['spec', 'sources', 1, 'path'])).toBe(
      lines.findLastIndex((line) => line.includes('café')) + 1,
    );
    expect(lines[second.lineOf(['spec', 'absent', 0]) - 1]).toContain('spec');
    expect(lines[second.line - 1]).toMatch(/apiVersion|\{$/);
    expect(second.line).toBeGreaterThan(applications[0].lineOf(['spec', 'sources', 1, 'path']));
  });

  it.each(SAVED_AS)('gives the same objects and lines for %s, alone or in a folder', async (_, save) => {
    const summary = async (path) => (await read(path)).applications.map(({ object, line }) => [object, line]);
    const expected = await summary(fileWith(yaml(cart, mail)));
    expect(expected).toHaveLength(2);
    expect(await summary(fileWith(save(yaml(cart, mail))))).toEqual(expected);
    expect(await summary(folderWith({ 'a.yaml': save(yaml(cart, mail)) }))).toEqual(expected);
  });

  it('follows anchors and merge keys, and keeps timestamps as text', async () => {
    const text =
      '- &a\n  kind: Application\n  metadata: {name: a}\n  at: 2025-01-01T00:00:00Z\n- <<: *a\n  metadata: {name: b}';
    const [, second] = (await read(fileWith(text))).applications;
    expect(second.object).toMatchObject({ metadata: { name: 'b' }, at: '2025-01-01T00:00:00Z' });
    expect([second.line, second.lineOf(['at']), second.lineOf(['metadata', 'name'])]).toEqual([5, 5, 6]);
  });

  it('reads unquoted values as kubectl does', async () => {
    expect((await read(fileWith(SCALAR_DOCUMENT))).applications[0].object.spec).toEqual(SCALAR_SPEC);
  });

  it('sorts objects by kind and skips all others', async () => {
    const rollout = { kind: 'ConfigMap', metadata: { name: 'waves', labels: { 'pathgate/rollout': 'true' } } };
    const text = yaml(
      cart,
      rollout,
      app('cart', { kind: 'AppProject' }),
      app('set', { kind: 'ApplicationSet' }),
      app('foreign', { apiVersion: 'app.k8s.io/v1beta1' }),
      { kind: 'ConfigMap', metadata: { name: 'plain' } },
      { kind: 'PodList', items: [bare(mail)] },
    );
    const { applications, rollouts, projects, applicationSets, unreadable } = await read(fileWith(text));
    expect([applications, rollouts, projects, applicationSets].map(names)).toEqual([
      ['cart'],
      ['waves'],
      ['cart'],
      ['set'],
    ]);
    expect(unreadable).toEqual([]);
  });

  it('fills in the namespace and a uid that depends on the name alone', async () => {
    const given = { name: 'cart', namespace: 'team', uid: 'real' };
    const metadata = async (...apps) =>
      (await read(fileWith(yaml(...apps)))).applications.map(({ object }) => object.metadata);
    const [first, second, third] = await metadata(cart, mail, app('cart', { metadata: given }));
    expect([first.namespace, third]).toEqual(['argocd', given]);
    expect(first.uid).not.toBe(second.uid);
    expect(await metadata(mail)).toEqual([second]);
  });

  it('keeps the first of two with one name, and reports the second', async () => {
    const file = fileWith(
      'kind: Application\nmetadata: {name: a}\n---\nkind: Application\nmetadata: {name: a, namespace: argocd}',
    );
    const { applications, unreadable } = await read(file);
    expect(applications.map(({ line }) => line)).toEqual([1]);
    expect(unreadable).toMatchObject([{ file, line: 4, duplicate: { object: { metadata: { name: 'a' } } } }]);
  });

  it.each([
    ['a.yaml', 'kind: Application\nmetadata:\n  name: a\n   oops: b\n', ':4: this is not valid YAML'],
    ['a.yaml', 'kind: Application\npaths: *.yaml\n', ':2: this is not valid YAML'],
    ['a.yaml', '# notes\njust some words\n', ':2: this is not a Kubernetes object'],
    ['a.yaml', 'kind: List\nitems:\n  kind: Application\n', ':2: "items" is not a list'],
    ['a.yaml', '&loop [*loop]', ':1: this YAML is not read, as it is nested over the limit'],
    ['a.yaml', '['.repeat(100_000), ':1: this YAML is not read, as it is nested over the limit'],
    ['a.json', '{}\n{\n"kind": "Application"\n}', ':2: this is not valid JSON'],
    ['a.json', '{\n"kind": "Application" // cart\n}', ':2: this is not valid JSON'],
    ['a.json', '{\n"items": [\n{"kind": "Appl', ':3: this is not valid JSON'],
  ])('names the file, the line and the cause of fault %#', async (name, text, message) => {
    const file = fileWith(text, name);
    await expect(read(file)).rejects.toThrow(file + message);
    await expect(read(file)).rejects.toBeInstanceOf(InputError);
  });

  it.each([
    ['```yaml\nkind: Application\n```\n', 'Markdown fence'],
    ['kind:\u00a0Application\nspec: {}\n', 'no-break spaces'],
  ])('names what pasting %j left behind', async (text, cure) => {
    await expect(read(fileWith(text))).rejects.toThrow(cure);
  });

  it('says when the path does not exist', async () => {
    await expect(read(join(folderWith({}), 'gone'))).rejects.toThrow('gone: there is no such file or folder');
  });
});

describe('readManifests on a folder', () => {
  it('reads every manifest below it once, in order of path', async () => {
    const folder = folderWith({
      'z.yaml': yaml(app('z')),
      'b/deep/c.YML': yaml(app('c')),
      'b/a.json': json(app('a')),
      'notes.md': yaml(app('notes')),
      '.git/x.yaml': yaml(app('git')),
      'b/node_modules/x.yaml': yaml(app('module')),
    });
    symlinkSync(folder, join(folder, 'b/loop'));
    symlinkSync('self', join(folder, 'self'));
    symlinkSync('z.yaml', join(folder, 'alias.yaml'));
    symlinkSync(folderWith({ 'x.yaml': yaml(app('linked')) }), join(folder, 'linked'));
    const { applications, unreadable } = await read(folder);
    expect(applications.map(({ file }) => relative(folder, file))).toEqual([
      'b/a.json',
      'b/deep/c.YML',
      'linked/x.yaml',
      'z.yaml',
    ]);
    expect(unreadable).toEqual([]);
  });

  it('reports a broken Application and reads the rest', async () => {
    const broken = 'kind: Application\nvalues: "{{ .Values.x }}"\nspec:\n  a: 1\n   b: 2';
    const folder = folderWith({ 'a.yaml': broken, 'b.yaml': yaml(cart) });
    const { applications, unreadable } = await read(folder);
    expect(names(applications)).toEqual(['cart']);
    expect(unreadable).toEqual([
      { file: join(folder, 'a.yaml'), line: 5, cause: expect.stringContaining('not valid YAML') },
    ]);
  });

  it('reports an Application that was appended in another encoding', async () => {
    const mixed = Buffer.concat([Buffer.from('\ufeff# fleet\n', 'utf16le'), Buffer.from(yaml(cart))]);
    expect((await read(folderWith({ 'a.yaml': mixed }))).unreadable).toMatchObject([{ line: 2 }]);
  });

  it.each([
    ['UTF-16 without a mark', Buffer.from(yaml(cart), 'utf16le')],
    ['JSON values in a row', `${json(cart)}\n${json(mail)}`],
    ['JSON with a comment', `// fleet\n${json(cart)}`],
    ['a broken one whose kind is misspelt', `${yaml(app('a', { kind: 'Aplication' }))}\toops`],
    ['a broken one without a kind', json([bare(cart)]).slice(0, -3)],
  ])('reports %s', async (_, text) => {
    expect(await read(folderWith({ 'a.json': text }))).toMatchObject({ applications: [], unreadable: [{}] });
  });

  it('takes neither Helm templates nor files that hold no Application for broken', async () => {
    const folder = folderWith({
      'chart/Chart.yaml': 'name: apps',
      'chart/templates/app.yaml': yaml(app('{{ .Values.name }}')),
      'loose/range.yaml': '{{- range .Values.apps }}\nkind: Application\n{{- end }}',
      'loose/name.yaml': 'kind: Application\nmetadata:\n  name: {{ .Values.name }}',
      'values.yaml': 'destination: [unclosed',
      'words.json': '["a", "b"]',
      'binary.json': Buffer.from([0xc3, 0x28, 0, 1]),
      'templates/real.yaml': yaml(cart),
    });
    const { applications, unreadable } = await read(folder);
    expect([names(applications), unreadable]).toEqual([['cart'], []]);
  });
});
