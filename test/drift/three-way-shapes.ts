// What generated manifests may hold, and what Kubernetes does with each part. Nothing here comes from the engine.

/** A field has `values`. A map has `parts`. A list has `parts` too, by the value of each item's `key`. */
export interface Shape {
  values?: unknown[];
  parts?: Record<string, Shape>;
  key?: string;
  /** The object is invalid without it. */
  isRequired?: boolean;
  /** A list or map whose parts mean something without each other, and which is the same empty as absent. */
  isOpen?: boolean;
  /** Argo CD cannot merge two sides' changes to it. */
  isWhole?: boolean;
  /** What the API server stores for a value, or for none. */
  stored?: (value: unknown) => unknown;
}

const field = (...values: unknown[]): Shape => ({ values });
const map = (parts: Record<string, Shape>): Shape => ({ parts });
const open = (parts: Record<string, Shape>): Shape => ({ parts, isOpen: true });
const list = (key: string, parts: Record<string, Shape>): Shape => ({ key, parts, isOpen: true });
const required = (shape: Shape): Shape => ({ ...shape, isRequired: true });
const whole = (shape: Shape): Shape => ({ ...shape, isWhole: true });
const fixed = (value: unknown): Shape => required(field(value));
const each = (names: unknown[], shape: Shape) => Object.fromEntries(names.map((name) => [name, shape]));
const defaulted = (usual: unknown, ...values: unknown[]): Shape => ({ values, stored: (value) => value ?? usual });
const zeroOmitted = (...values: unknown[]): Shape => ({ values, stored: (value) => value || undefined });

const REWRITTEN = new Map<unknown, string>([
  ['1024Mi', '1Gi'],
  [0.5, '500m'],
  [2, '2'],
]);
const quantity = (...values: unknown[]): Shape => ({ values, stored: (value) => REWRITTEN.get(value) ?? value });

const text = field('a', 'b', 'c', '');
const labels = open(each(['tier', 'example.com/team'], text));
const annotations = open(each(['note', 'example.com/a.b'], field('a', 'say "hi"', '\\(x)', '')));
const metadata = required(open({ labels, annotations }));
const args = whole(field(['-v'], ['-v', '--port=1'], ['--port=1', '-v'], ['']));

const variable = whole(
  field({ value: '1' }, { value: '2' }, { value: '3' }, {}, { valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }),
);
const volume = whole(
  field(
    { emptyDir: {} },
    { secret: { secretName: 's', defaultMode: 420 } },
    { configMap: { name: 'one', defaultMode: 420 } },
    { configMap: { name: 'two', defaultMode: 420 } },
  ),
);
const image = required(field('cart:1', 'cart:2', 'cart:3'));
const env = list('name', each(['A', 'B', 'C', 'a.b-c', 'q"\\(x)'], variable));
const container = map({
  image,
  args,
  env,
  stdin: zeroOmitted(true, false),
  ports: list('containerPort', each([80, 443, 9090], map({ hostIP: field('127.0.0.1', '127.0.0.2') }))),
  resources: open({
    limits: open({ memory: quantity('512Mi', '1024Mi', '2Gi'), cpu: quantity(0.5, '750m', 2) }),
    requests: open({ memory: quantity('64Mi', '128Mi') }),
  }),
  readinessProbe: map({
    httpGet: required(map({ port: required(field(80, 'http')), path: defaulted('/', '/ready', '/up') })),
    periodSeconds: defaulted(10, 5, 20),
    initialDelaySeconds: zeroOmitted(0, 3, 7),
  }),
  securityContext: map({ runAsUser: required(field(0, 1000)), allowPrivilegeEscalation: field(true, false) }),
  volumeMounts: list(
    'mountPath',
    each(['/data', '/a "b"/\\(x)'], map({ name: fixed('data'), readOnly: zeroOmitted(true, false) })),
  ),
});
const rolling = (maxSurge: unknown, maxUnavailable: unknown) => ({
  type: 'RollingUpdate',
  rollingUpdate: { maxSurge, maxUnavailable },
});
const toleration = (key: string) => ({ key, operator: 'Exists' });
const pod = map({
  containers: required(list('name', { app: required(container), proxy: container, logs: map({ image, env }) })),
  initContainers: list('name', each(['fetch', 'migrate', 'warm'], map({ image, args }))),
  volumes: required(list('name', { data: required(volume), cache: volume, extra: volume })),
  tolerations: whole(field([toleration('a')], [toleration('a'), toleration('b')], [toleration('b')])),
  nodeSelector: whole(open(each(['disk', 'zone'], field('a', 'b')))),
  automountServiceAccountToken: field(true, false),
});
const deployment = map({
  selector: fixed({ matchLabels: { app: 'cart' } }),
  replicas: defaulted(1, 0, 2, 5),
  minReadySeconds: zeroOmitted(0, 5, 10),
  strategy: required(whole(field(rolling(1, 0), rolling('50%', 0), rolling(1, 1), { type: 'Recreate' }))),
  template: required(
    map({
      metadata: required(map({ labels: required(open({ app: fixed('cart'), tier: text })), annotations })),
      spec: required(pod),
    }),
  ),
});

const port = (number: number) => map({ name: fixed(`p${number}`), targetPort: defaulted(number, 8080, 'http') });
const service = map({
  clusterIP: fixed('None'),
  ports: required(list('port', { 80: required(port(80)), 443: port(443), 9090: port(9090) })),
  selector: required(whole(open({ app: required(field('cart', 'shop')), tier: field('a', 'b') }))),
  publishNotReadyAddresses: zeroOmitted(true, false),
});

const size = field(0, 1, 2);
const flag = field(true, false);
const widget = map({
  size: required(size),
  isOn: flag,
  // A ConfigMap's keys cannot be as awkward as these.
  data: open(each(['a/b~c', '~1', 'a.b', 'say "hi"', '\\(x)', '0', '-'], text)),
  tls: map({ mode: required(field('a', 'b')), depth: size, isStrict: flag }),
  workers: whole(list('name', each(['a', 'b', 'q"\\(x)'], map({ size: required(size), isOn: flag, args })))),
  steps: whole(field([{ weight: 10 }], [{ weight: 10 }, { pause: {} }], [{ weight: 0 }], [1, 2])),
});

const data = open(each(['app.ini', 'a-b_c', '.env', '0', '-', 'mode'], field('1', 'a/b~c', 'say "hi"\n', '\\(x)', '')));

export const KINDS = {
  Deployment: { apiVersion: 'apps/v1', shape: map({ metadata, spec: required(deployment) }) },
  Service: { apiVersion: 'v1', shape: map({ metadata, spec: required(service) }) },
  ConfigMap: { apiVersion: 'v1', shape: map({ metadata, data }) },
  Widget: { apiVersion: 'example.com/v1', shape: map({ metadata, spec: required(widget) }) },
};
