// A small service with one resource of each kind that matters, in each way that Argo CD can render it.
import type { TestApp } from '../../rig/applications.js';
import type { KubeObject } from '../../rig/kubernetes/client.js';
import type { Fleet } from '../../rig/world.js';

export const LAYOUTS = ['Helm', 'Kustomize', 'plain', 'multi-source'] as const;
export type Layout = (typeof LAYOUTS)[number];

/** Begins each of a Secret's values. Its length is a multiple of three, so that it also shows in base64. */
export const SECRET_MARK = 'hush-hush';

export const FIRST = {
  replicas: 1,
  image: 'web:1',
  memory: '128Mi',
  level: 'info',
  mode: 'calm',
  colour: 'blue',
  size: 'small',
  port: 80,
  password: `${SECRET_MARK}-first`,
  weight: 10,
  pause: 60,
  host: 'old.example.com',
  /** Changes a file that is read, and nothing that is rendered. */
  edition: 1,
};
export type Values = typeof FIRST;

export const WIDGET_CRD = {
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

/** Charts mostly write a Secret with `stringData`. */
export function manifestsOf(values: Record<keyof Values, unknown>, { stringData = false } = {}) {
  const { replicas, image, memory, level, mode, colour, size, port, password, weight, pause, host } = values;
  const object = (apiVersion: string, kind: string, name: string, content: object): KubeObject => ({
    ...{ apiVersion, kind, metadata: { name } },
    ...content,
  });
  const labels = { app: 'web' };
  const env = Object.entries({ LEVEL: level, MODE: mode }).map(([name, value]) => ({ name, value }));
  const containers = [
    { name: 'proxy', image: 'proxy:1' },
    { name: 'web', image, env, resources: { limits: { memory } } },
  ];
  const template = { metadata: { labels }, spec: { containers } };
  const steps = [
    { name: 'canary', weight },
    { name: 'rest', pause },
  ];
  const secret = stringData ? { stringData: { password } } : { data: { password: btoa(String(password)) } };
  return {
    deployment: object('apps/v1', 'Deployment', 'web', {
      spec: { replicas, selector: { matchLabels: labels }, template },
    }),
    service: object('v1', 'Service', 'web', { spec: { clusterIP: 'None', ports: [{ name: 'http', port }] } }),
    widget: object('example.com/v1', 'Widget', 'web', { spec: { steps, routes: [{ name: 'main', host }] } }),
    settings: object('v1', 'ConfigMap', 'settings', { data: { colour, size } }),
    secret: object('v1', 'Secret', 'login', secret),
  };
}

/** The same values, as the cluster has them. */
export function valuesIn({ deployment, service, widget, settings, secret }: Record<string, KubeObject | undefined>) {
  const web = deployment?.spec.template.spec.containers.find(({ name }) => name === 'web');
  const env = (wanted: string) => web?.env.find(({ name }) => name === wanted)?.value;
  return {
    ...{ replicas: deployment?.spec.replicas, image: web?.image, memory: web?.resources.limits.memory },
    ...{ level: env('LEVEL'), mode: env('MODE'), colour: settings?.data.colour, size: settings?.data.size },
    ...{ port: service?.spec.ports[0].port, password: secret && atob(secret.data.password) },
    ...{ weight: widget?.spec.steps[0].weight, pause: widget?.spec.steps[1].pause, host: widget?.spec.routes[0].host },
  };
}

const asFiles = (dir: string, manifests: Record<string, KubeObject>): Record<string, string> =>
  Object.fromEntries(Object.entries(manifests).map(([name, one]) => [`${dir}/${name}.yaml`, JSON.stringify(one)]));

/** A chart of all but those that are `leftOut`. */
function chartOf(dir: string, leftOut: string[] = []): Record<string, string> {
  const holes = Object.fromEntries(Object.keys(FIRST).map((name) => [name, `<${name}>`]));
  const manifests = Object.entries(manifestsOf(holes, { stringData: true })).filter(
    ([name]) => !leftOut.includes(name),
  );
  const templates = Object.entries(asFiles(`${dir}/templates`, Object.fromEntries(manifests))).map(([path, text]) => [
    path,
    text.replace(/"<(\w+)>"/g, ' {{ toJson .Values.$1 }} '),
  ]);
  return { [`${dir}/Chart.yaml`]: 'apiVersion: v2\nname: web\nversion: 1.0.0\n', ...Object.fromEntries(templates) };
}

/** The Service's file is named for the edition. */
function folderOf(dir: string, values: Values): Record<string, string | null> {
  const { service, ...rest } = manifestsOf(values);
  return { [dir]: null, ...asFiles(dir, { ...rest, [`service-${values.edition}`]: service }) };
}

export function filesOf({ name, path }: TestApp, layout: Layout, values: Values): Record<string, string | null> {
  if (layout === 'plain') return folderOf(path, values);
  if (layout === 'Helm') return { [path]: null, ...chartOf(path), [`${path}/values.yaml`]: JSON.stringify(values) };
  if (layout === 'Kustomize') {
    const base = folderOf(path, { ...values, image: 'web' });
    const resources = Object.keys(base).flatMap((file) => (file === path ? [] : file.slice(path.length + 1)));
    const images = [{ name: 'web', newTag: values.image.split(':')[1] }];
    return { ...base, [`${path}/kustomization.yaml`]: JSON.stringify({ resources, images }) };
  }
  const { settings, secret } = manifestsOf(values);
  const { colour: _colour, size: _size, password: _password, ...forChart } = values;
  return {
    ...{ [path]: null, ...chartOf(path, ['settings', 'secret']) },
    ...{ [`values/${name}.yaml`]: JSON.stringify(forChart), ...asFiles(`extras/${name}`, { settings, secret }) },
  };
}

/** The fields of the spec that the layout needs. */
export function sourcesOf({ name, path }: TestApp, layout: Layout, { url }: Fleet): object | undefined {
  if (layout !== 'multi-source') return undefined;
  const git = { repoURL: url, targetRevision: 'main' };
  const chart = { ...git, path, helm: { valueFiles: [`$values/values/${name}.yaml`] } };
  return { source: undefined, sources: [chart, { ...git, ref: 'values' }, { ...git, path: `extras/${name}` }] };
}
