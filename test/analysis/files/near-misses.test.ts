import { relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readManifests } from '../../../lib/analysis/files/manifests.js';
import { manifest, yaml } from '../doctor/support.js';
import { fileWith, folderWith } from './scratch.js';

const read = (path) => readManifests(path, { namespace: 'argocd' });
const CART = yaml(manifest({ spec: { project: 'default', destination: { name: 'prod' } } }));
const SET =
  'apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: a}\nspec: {generators: [], template: {}}';
const PROJECT = 'apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: a}\nspec: {sourceRepos: []}';
const ROLLOUT = `apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels:
    pathgate/rollout: "true"
data:
  rollout.yaml: "selector: {}\\nstages: []"
`;

describe('a document with our shape and a wrong header', () => {
  it.each([
    [CART, 'kind: Application', 'kind: Aplication', 2, 'its kind is "Aplication", so it was skipped'],
    [CART, 'kind: Application', 'kind: application', 2, 'Write "kind: Application"'],
    [CART, 'kind: Application', 'kind: Applications', 2, 'Write "kind: Application"'],
    [CART, 'kind: Application', 'kind: App', 2, 'Write "kind: Application"'],
    [CART, 'kind: Application', 'kind: "Application "', 2, 'Write "kind: Application"'],
    [CART, 'kind: Application', 'kind: ApplicationSet', 2, 'Write "kind: Application"'],
    [CART, 'kind: Application', 'Kind: Application', 1, 'it has no kind'],
    [CART, 'kind: Application\n', '', 1, 'it has no kind'],
    [CART, 'argoproj.io/v1alpha1', 'argoproj.io/v1', 1, 'a cluster would not take it'],
    [CART, 'argoproj.io/v1alpha1', 'argoproj.io', 1, 'Write "apiVersion: argoproj.io/v1alpha1"'],
    [CART, 'argoproj.io/v1alpha1', 'argoproject.io/v1alpha1', 1, 'it was skipped'],
    [CART, 'argoproj.io/v1alpha1', 'argocd.argoproj.io/v1alpha1', 1, 'it was skipped'],
    [CART, 'argoproj.io/v1alpha1', 'apps/v1', 1, 'its apiVersion is "apps/v1"'],
    [CART, 'argoproj.io/v1alpha1\nkind: Application', 'v1\nkind: application', 2, '"application" and its apiVersion'],
    [SET, 'ApplicationSet', 'Applicationset', 2, 'Write "kind: ApplicationSet"'],
    [SET, 'ApplicationSet', 'AppSet', 2, 'Write "kind: ApplicationSet"'],
    [SET, 'kind: ApplicationSet\n', '', 1, 'it has no kind'],
    [PROJECT, 'AppProject', 'Project', 2, 'Write "kind: AppProject"'],
    [PROJECT, 'argoproj.io', 'argo.io', 1, 'looks like an AppProject'],
    [ROLLOUT, 'ConfigMap', 'Configmap', 2, 'looks like a rollout'],
    [ROLLOUT, 'v1', 'apps/v1', 1, 'Write "apiVersion: v1"'],
    [ROLLOUT, '"true"', '"True"', 6, 'its label is "True"'],
    [ROLLOUT, '"true"', 'true', 6, 'its label is the boolean true'],
    [ROLLOUT, 'pathgate/rollout', 'pathgate.io/rollouts', 5, 'is not among its labels'],
    [ROLLOUT, 'name: web', 'nmae: web', 3, 'it has no name'],
    [ROLLOUT, 'labels', 'annotations', 3, 'is not among its labels'],
  ])('is named with its line, alone or in a folder: %#', async (clean, right, wrong, line, words) => {
    expect((await read(fileWith(clean))).nearMisses).toEqual([]);
    const text = clean.replace(right, wrong);
    for (const path of [fileWith(text), folderWith({ 'a.yaml': text })]) {
      const { nearMisses, unreadable } = await read(path);
      expect([nearMisses, unreadable]).toMatchObject([[{ code: 'near-miss-object', line }], []]);
      expect(`${nearMisses[0].message} ${nearMisses[0].fix}`).toContain(words);
    }
  });

  it("is found in a chart's values", async () => {
    const { nearMisses } = await read(
      folderWith({ 'values.yaml': yaml({ extraObjects: [{}, manifest({ spec: { project: 'a' } })] }) }),
    );
    expect(nearMisses).toMatchObject([{ line: 3, message: expect.stringContaining('inside another document') }]);
  });
});

describe('a file that holds Applications and is not parsed', () => {
  const RANGE = `{{- range .Values.apps }}\n---\n${CART}{{- end }}`;

  it('is named with its line, and with how to render it', async () => {
    const folder = folderWith({
      'chart/Chart.yaml': 'name: apps',
      'chart/templates/_app.tpl': `{{- define "app" }}\n${CART}{{- end }}`,
      'chart/templates/plain.yaml': CART,
      'chart/templates/quoted.yaml': CART.replace('name: cart', 'name: "{{ .Values.name }}"'),
      'chart/templates/range.yaml': RANGE,
      'chart/templates/rollout.yaml': ROLLOUT.replace('web', '{{ .Release.Name }}'),
      'loose/a.jsonnet': "{\n  apiVersion: 'argoproj.io/v1alpha1',\n  kind: 'Application',\n  metadata: {},\n}",
      'loose/a.yaml.j2': CART,
      'loose/a.yaml.txt': CART,
      'loose/kind.yaml': RANGE.replace('kind: Application', 'kind: {{ .kind }}'),
      'loose/name.yaml': CART.replace('name: cart', 'name: {{ .Values.name }}'),
      'loose/range.yaml': RANGE,
    });
    const { applications, nearMisses, unreadable } = await read(folder);
    expect([applications.map(({ file }) => relative(folder, file)), unreadable]).toEqual([
      ['chart/templates/plain.yaml'],
      [],
    ]);
    expect(nearMisses.map(({ code, file, line }) => `${relative(folder, file)}:${line} ${code}`)).toEqual([
      'chart/templates/_app.tpl:3 template-not-rendered',
      'chart/templates/quoted.yaml:2 template-not-rendered',
      'chart/templates/range.yaml:4 template-not-rendered',
      'chart/templates/rollout.yaml:6 template-not-rendered',
      'loose/a.jsonnet:3 template-not-rendered',
      'loose/a.yaml.j2:2 template-not-rendered',
      'loose/a.yaml.txt:2 file-skipped',
      'loose/kind.yaml:3 template-not-rendered',
      'loose/name.yaml:2 template-not-rendered',
      'loose/range.yaml:4 template-not-rendered',
    ]);
    expect(nearMisses[2].fix).toContain(`"helm template ${folder}/chart"`);
  });

  it('says to render a template that is given by name', async () => {
    await expect(read(fileWith(RANGE))).rejects.toThrow('helm template');
  });
});

it("raises no alarm for other tools' objects, nor for mentions of Argo CD's kinds", async () => {
  const others = {
    'sig-apps.yaml':
      'apiVersion: app.k8s.io/v1beta1\nkind: Application\nmetadata: {name: a}\nspec: {componentKinds: []}',
    'vela.yaml': 'apiVersion: core.oam.dev/v1beta1\nkind: Application\nmetadata: {name: a}\nspec: {components: []}',
    'crossplane.yaml':
      'apiVersion: applications.argocd.crossplane.io/v1alpha1\nkind: Application\nspec: {forProvider: {}}',
    'workflow.yaml': 'apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: a}\nspec: {template: {}}',
    'copy.yaml': 'apiVersion: example.com/v1\nkind: Copy\nmetadata: {name: a}\nspec: {source: a, destination: b}',
    'values.yaml': 'spec:\n  destination: {server: a}\n  source: {repoURL: b}',
    'kustomization.yaml': 'patches:\n  - target:\n      group: argoproj.io\n      kind: Application',
    'crd.yaml':
      'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  names:\n    kind: Application',
    'off.yaml': 'kind: ConfigMap\nmetadata: {name: a}\ndata: {rollout.yaml: "kind: Rollout"}',
  };
  const folder = folderWith(others);
  expect(Object.values(await read(folder)).flat()).toEqual([]);
});
