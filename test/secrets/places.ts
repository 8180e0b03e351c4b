// Each place that can hold a secret, in an Application that fails in a way that makes Argo CD quote it.

import { configMapYaml } from '../rig/manifests.js';

/** A short, plain word, so that no rule can find it by its looks. */
export const MARKER = 'zqmark';
const M = MARKER;
const PIN = 5551234;

/** As it is, in base64, as Go prints bytes, and the one secret that is a number. */
export const leaksIn = (text: string): string[] =>
  text.match(new RegExp(`.{0,60}(?:${[M, btoa(M), [...Buffer.from(M)].join(' '), PIN].join('|')}).{0,20}`, 'gi')) ?? [];

export interface Place {
  /** What a person on call must still be told. */
  cause: RegExp;
  /** In the Application's folder. */
  files?: Record<string, string | Buffer>;
  source?: object;
  syncOptions?: string[];
  /** It is in the destination already. */
  live?: object;
}

const json = JSON.stringify;
const MAP = configMapYaml('a');
const NEEDS_HOST = '{{ required "host is needed" .Values.host }}';
const SHOWS_PASSWORD = '{{ fail (printf "bad password %s and %s" .Values.db.password (b64enc .Values.db.password)) }}';
const CHART = 'apiVersion: v2\nname: c\nversion: 1.0.0\n';

const chart = (template: string, more = {}) => ({ 'Chart.yaml': CHART, 'templates/a.yaml': template, ...more });
const password = (value: string) => ({ helm: { parameters: [{ name: 'db.password', value }] } });
const values = (text: string) => ({ files: chart(MAP), source: { helm: { values: text } } });
const kustomization = (fields: object, more = {}) => ({ 'kustomization.yaml': json(fields), 'a.yaml': MAP, ...more });
const manifest = (apiVersion: string, kind: string, rest: object) => ({
  ...{ apiVersion, kind, metadata: { name: 'a' } },
  ...rest,
});
const secret = (stringData: object) => manifest('v1', 'Secret', { stringData });
const job = (container: object) =>
  manifest('batch/v1', 'Job', {
    spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a', ...container }] } } },
  });
const applied = (object: object) => ({ 'a.yaml': json(object) });
const variable = (value: string, code = false) => ({
  directory: { jsonnet: { extVars: [{ name: 'pw', value, code }] } },
});

/** `host` answers 404 to all of these URLs. */
export const placesOn = (host: string): Record<string, Place> => ({
  parameters: {
    cause: /host is needed/,
    files: chart(NEEDS_HOST),
    source: {
      helm: {
        parameters: [
          { name: 'a', value: `${M} b,${M}"x'${M}\n${M}é\` failed exit status 1: ${M}` },
          { name: 'b', value: M, forceString: true },
        ],
      },
    },
  },
  'file-parameter': {
    cause: /--set-file data.*404 Not Found/,
    files: chart(MAP),
    source: { helm: { fileParameters: [{ name: 'a', path: `http://u:${M}@${host}/x?t=${M}` }] } },
  },
  'parameter-in-fail': { cause: /a\.yaml:1:3\): bad password/, files: chart(SHOWS_PASSWORD), source: password(M) },
  'values-object-in-fail': {
    cause: /bad password/,
    files: chart(SHOWS_PASSWORD),
    source: { helm: { valuesObject: { db: { password: M } } } },
  },
  'values-in-fail': {
    cause: /bad password/,
    files: chart(SHOWS_PASSWORD),
    source: { helm: { values: `db:\n  password: "${M}" # rotated\nhost: a` } },
  },
  'override-in-fail': {
    cause: /bad password/,
    files: chart(SHOWS_PASSWORD, { '.argocd-source.yaml': json(password(`${M} x\` y ${M}`)) }),
  },
  'values-alias': { cause: /unknown anchor/, ...values(`a: *${M}`) },
  'values-key': { cause: /invalid map key/, ...values(`a: {{${M}: x}}`) },
  'values-tag': { cause: /cannot decode/, ...values(`a: !!int ${M}`) },
  'value-file-url': {
    cause: /failed to fetch http:.*404 Not Found/,
    files: chart(MAP),
    source: { helm: { valueFiles: [`http://u:${M}@${host}/x?t=${M}`] } },
  },
  'value-file-in-range': {
    cause: /<\.Values\.pw>: range can't iterate/,
    files: chart('{{ range .Values.pw }}{{ end }}', { 'values.yaml': `pw: ${M}` }),
  },
  'value-file-in-tpl': {
    cause: /cannot parse template/,
    files: chart('{{ tpl .Values.pw . }}', { 'values.yaml': `pw: "${M} {{ ${M} }}"` }),
  },
  'value-file-in-schema': {
    cause: /'\/pw'.* does not match pattern/,
    files: chart(MAP, {
      'values.schema.json': json({ properties: { pw: { pattern: '^a$' } } }),
      'values.yaml': `pw: ${json(`x'${M} "${M}`)}`,
    }),
  },
  'manifest-without-kind': {
    cause: /'Kind' is missing/,
    files: chart(`apiVersion: v1\nmetadata: {name: a}\nstringData:\n  pw: x' ${M}`),
  },
  'base-password': {
    cause: /acme\/none\.git.* not found/,
    files: kustomization({ resources: [`http://u:${M}@${host}/acme/none.git//x?ref=main&t=${M}`] }),
  },
  'base-token': {
    cause: /acme\/none.* not found/,
    files: kustomization({ resources: [`http://${M}@${host}/acme/none//x?ref=main`] }),
  },
  'base-query': { cause: /x\.yaml.*404/, files: kustomization({ resources: [`http://${host}/x.yaml?token=${M}`] }) },
  annotation: {
    cause: /annotation a already in kustomization/,
    files: kustomization({ resources: ['a.yaml'], commonAnnotations: { a: 'b' } }),
    source: { kustomize: { commonAnnotations: { a: M } } },
  },
  patch: {
    cause: /unable to parse SM or JSON patch/,
    files: kustomization({ resources: ['a.yaml'], patches: [{ patch: `password: ${M}\nx: "${M}]" ${M}` }] }),
  },
  literal: {
    cause: /loading KV pairs: literal sources/,
    files: kustomization({ secretGenerator: [{ name: 'a', literals: [`pw=${M}`, `${M} ] ${M}`] }] }),
  },
  'env-file': {
    cause: /invalid utf8/,
    files: kustomization({ secretGenerator: [{ name: 'a', envs: ['e'] }] }, { e: Buffer.from(`a=${M}\xff`, 'latin1') }),
  },
  'jsonnet-variable': {
    cause: /RUNTIME ERROR: bad/,
    files: { 'a.jsonnet': 'error "bad " + std.extVar("pw")' },
    source: variable(M),
  },
  'jsonnet-line': { cause: /a\.jsonnet:1:.*Unknown variable: nope/, files: { 'a.jsonnet': `{ pw: "${M}", a: nope }` } },
  'repo-url': { cause: /invalid port/, source: { repoURL: `http://u:${M}/${M}@${host}/acme/none.git` } },
  'chart-url': {
    cause: /not a valid chart repository/,
    source: { repoURL: `http://u:${M}@${host}/charts`, chart: 'c', path: undefined, targetRevision: '1.0.0' },
  },
  'secret-by-server-side-apply': {
    cause: /stringData\.[ab]: expected string/,
    files: applied(secret({ a: { b: M }, b: PIN })),
    syncOptions: ['ServerSideApply=true'],
  },
  // Only Argo CD 2 quotes the patch.
  'secret-by-patch': {
    cause: /cannot convert int64 to string/,
    files: applied(secret({ a: M, b: 5 })),
    live: secret({ a: 'old' }),
  },
  'immutable-job': {
    cause: /Job\.batch "a" is invalid: spec\.template: .*field is immutable/,
    files: applied(job({ env: [{ name: 'PW', value: M }] })),
    live: job({}),
  },
  label: {
    cause: /metadata\.labels: Invalid value: .*a valid label/,
    files: applied(manifest('v1', 'ConfigMap', { metadata: { name: 'a', labels: { a: `${M} " ${M}` } } })),
  },
});
