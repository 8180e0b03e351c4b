import { expect, test } from 'vitest';
import { manifest, yaml } from '../../analysis/doctor/support.js';
import { judge } from '../../watch/auto/support.js';
import { render } from './render.js';

// A script stands in for ksops. It opens the names that its configuration lists, from wherever kustomize starts it.
const SCRIPT = `#!/bin/sh
names=$(cat $1 | sed -n 's/^[ -]*\\([a-z]*=\\)\\{0,1\\}\\(.*\\.enc\\)$/\\2/p')
printf 'apiVersion: v1\\nkind: Secret\\nmetadata: {name: a}\\nstringData: {a: "%s"}\\n' "$(cat $names)"
`;
const INSTALL = `mkdir -p bin home/viaduct.ai/v1/ksops && install -m 755 script bin/ksops && cp bin/ksops home/viaduct.ai/v1/ksops
PATH=$PWD/bin:$PATH KUSTOMIZE_PLUGIN_HOME=$PWD/home kustomize build --enable-alpha-plugins --enable-exec apps/cart`;

const LISTED = {
  files: ['./a.enc', '../secrets/b.enc'],
  secretFrom: [{ files: ['key=c.enc'], binaryFiles: ['d.enc'], envs: ['e.enc'] }],
};
const SECRETS = [
  'secrets/b',
  ...['base', 'base/gen', 'apps/cart'].flatMap((dir) => [...'acdef'].map((name) => `${dir}/${name}`)),
].map((stem) => `${stem}.enc`);

test.for([
  ['a legacy plugin', {}],
  ['a function', { 'config.kubernetes.io/function': 'exec:\n  # installed\n  path: ksops\n' }],
])('with ksops as %s, just the files count that it opens', async ([, annotations]) => {
  const files = {
    script: SCRIPT,
    'apps/cart/kustomization.yaml': 'resources: [../../base]',
    'base/kustomization.yaml': 'generators: [gen/secrets.yaml]',
    'base/gen/secrets.yaml': yaml({
      apiVersion: 'viaduct.ai/v1',
      kind: 'ksops',
      metadata: { name: 'a', annotations },
      ...LISTED,
    }),
    ...Object.fromEntries(SECRETS.map((path) => [path, `@${path}@`])),
  };
  const output = await render(files, [{ args: ['sh', '-c', INSTALL] }]);
  const real = SECRETS.filter((path) => output.includes(`@${path}@`)).sort();
  const change = Object.fromEntries([...SECRETS, 'README.md'].map((path) => [path, 'new']));
  expect([real.length, (await judge(files, manifest({ paths: null }), change)).files]).toEqual([5, real]);
});
