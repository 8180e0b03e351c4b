import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { KUBERNETES_SCHEMA } from '../../../lib/common/yaml.js';
import { edited, manifest, type Pair, patchOf } from '../../drift/patch-support.js';
import { inRoot, render } from './render.js';

const variables = (...names: string[]) => names.map((name) => ({ name, value: name.toLowerCase() }));

const DEPLOYMENT = manifest('apps/v1', 'Deployment', 'cart', {
  metadata: { labels: { app: 'cart', tier: 'web' }, annotations: { 'acme.io/owner': 'shop' } },
  spec: {
    replicas: 1,
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } },
    template: {
      spec: {
        initContainers: ['first', 'second'].map((name) => ({ name, image: `${name}:1` })),
        containers: [
          { name: 'proxy', image: 'proxy:1' },
          {
            ...{ name: 'cart', image: 'cart:1', args: ['--a', '--b'], env: variables('A', 'B', 'C') },
            ports: [{ containerPort: 80 }, { containerPort: 53, protocol: 'UDP' }],
            resources: { limits: { memory: '128Mi', cpu: 1 } },
            volumeMounts: ['one', 'two'].map((name) => ({ name, mountPath: `/${name}` })),
            readinessProbe: { httpGet: { port: 80, httpHeaders: variables('X', 'Y') } },
          },
        ],
        volumes: ['one', 'two'].map((name) => ({ name, configMap: { name } })),
        tolerations: [{ key: 'spot' }],
        topologySpreadConstraints: [{ topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule', maxSkew: 1 }],
      },
    },
  },
});
const CONFIG = manifest('v1', 'ConfigMap', 'cart', { data: { mode: 'slow', 'app.ini': 'a=1\nb=2\n', old: 'x' } });
const SERVICE = manifest('v1', 'Service', 'cart', {
  metadata: { namespace: 'edge' },
  spec: { ports: [{ name: 'http', port: 80 }, ...['TCP', 'UDP'].map((protocol) => ({ port: 53, protocol }))] },
});
const ACCOUNT = manifest('v1', 'ServiceAccount', 'cart', { imagePullSecrets: [{ name: 'a' }, { name: 'b' }] });
const CUSTOM = { ...DEPLOYMENT, apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' };

const AWKWARD = [
  ...['no', 'y', 'On', 'null', '~', '', '5', '1_000', '0o17', '1e3', '12:30', '2030-01-01', '=', '<<', ' lead', 'a: b'],
  ...['one\n---\ntwo', ' one\ntwo\n\n', 'tab\there', '\u001b[2J', 'left\u202eright', 'one\n\u202etwo', '🚀'],
];

const POD_EDITS: Record<string, (pod) => unknown> = {
  'a limit and a variable of the second container': ({ containers: [, cart] }) => {
    cart.resources.limits.memory = '1Gi';
    cart.env[1].value = '5';
  },
  'variables that were added and removed': ({ containers: [proxy, cart] }) => {
    cart.env.splice(0, 2, cart.env[1], { name: 'NEW', value: '$(B)' });
    proxy.env = variables('Z', 'Y');
  },
  'a variable that now comes from elsewhere': ({ containers: [, cart] }) => {
    cart.env[2] = { name: 'C', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };
  },
  'containers that were added and removed': (pod) => {
    pod.containers = [pod.containers[1], { name: 'debug', image: 'debug:1', env: variables('D') }];
  },
  'the second init container': (pod) => Object.assign(pod.initContainers[1], { image: 'second:2' }),
  'lists with no key': (pod) => {
    pod.containers[1].args = ['--b'];
    pod.tolerations = [{ key: 'gpu' }, { key: 'spot' }];
  },
  'a list with names that is not merged': (pod) => pod.containers[1].readinessProbe.httpGet.httpHeaders.shift(),
  'lists with two keys': (pod) => {
    pod.containers[1].ports = [{ containerPort: 53, protocol: 'TCP' }, { containerPort: 81 }];
    pod.topologySpreadConstraints[0].whenUnsatisfiable = 'ScheduleAnyway';
  },
  "a volume's source and a mount": (pod) => {
    pod.volumes[1] = { name: 'two', secret: { secretName: 'two' } };
    pod.volumes[0] = { name: 'one', emptyDir: {} };
    pod.containers[1].volumeMounts[1].readOnly = true;
  },
  'a map and a list that were removed': ({ containers: [, cart] }) => delete cart.resources && delete cart.env,
};

const CASES: Record<string, Pair[]> = {
  ...Object.fromEntries(
    Object.entries(POD_EDITS).map(([name, edit]) => [
      `${name}, also in a custom resource`,
      [DEPLOYMENT, CUSTOM].map((one) => edited(one, ({ spec }) => edit(spec.template.spec))),
    ]),
  ),
  'replicas, the strategy, labels and annotations': [
    edited(DEPLOYMENT, ({ metadata, spec }) => {
      Object.assign(spec, { replicas: 0, strategy: { type: 'Recreate' } });
      Object.assign(metadata, { labels: { app: 'cart', debug: 'true' }, annotations: { 'acme.io/ticket': '42' } });
    }),
  ],
  'keys that were changed, added and removed': [
    edited(CONFIG, (live) => Object.assign(live, { data: { mode: 'on', 'app.ini': 'a=1\nb=3\n', 8080: 'y' } })),
  ],
  'text that YAML could take for something else': [
    edited(CONFIG, ({ data }) => Object.assign(data, Object.fromEntries(AWKWARD.map((text, at) => [`k${at}`, text])))),
  ],
  "a Service's ports, in a namespace of its own": [edited(SERVICE, ({ spec }) => spec.ports.splice(1, 1))],
  "a ServiceAccount's pull secrets": [edited(ACCOUNT, (live) => live.imagePullSecrets.shift())],
  'deleted resources': [[CONFIG, undefined], edited(DEPLOYMENT, ({ spec }) => spec.replicas++), [SERVICE, undefined]],
};

async function patched(pairs: Pair[]): Promise<unknown[]> {
  const files = {
    'deployed.yaml': pairs.flatMap(([deployed]) => (deployed ? JSON.stringify(deployed) : [])).join('\n---\n'),
    'patch.yaml': patchOf(...pairs),
    'kustomization.yaml': 'resources: [deployed.yaml]\npatches: [{path: patch.yaml}]\nsortOptions: {order: fifo}\n',
  };
  return loadAll(await render(files, inRoot('kustomize build .')), null, { schema: KUBERNETES_SCHEMA });
}

test.each(Object.entries(CASES))('kustomize makes what is live of the patch for %s', async (_, pairs) => {
  expect(await patched(pairs)).toEqual(pairs.flatMap(([, live]) => live ?? []));
});

test('kustomize keeps the last of two variables with one name, which is the one that counts', async () => {
  const withEnv = (edit) => edited(DEPLOYMENT, ({ spec }) => edit(spec.template.spec.containers[1].env));
  const again = { name: 'A', value: 'again' };
  expect(await patched([withEnv((env) => env.push(again))])).toEqual([withEnv((env) => env.splice(0, 1, again))[1]]);
});

test('kustomize takes a patch with comments on what it cannot say', async () => {
  const secret = manifest('v1', 'Secret', 'cart', { data: { key: '++++++++' } });
  const scaled = edited(DEPLOYMENT, ({ spec }) => spec.replicas++);
  const pairs = [edited(secret, ({ data }) => Object.assign(data, { key: '++++' })), scaled, [undefined, CONFIG]];
  expect(await patched(pairs)).toEqual([secret, scaled[1]]);
});
