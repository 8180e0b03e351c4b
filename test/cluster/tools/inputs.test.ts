import pMap from 'p-map';
import { describe, expect, test } from 'vitest';
import { generateHelm } from '../../analysis/doctor/generated-helm.js';
import { generateKustomize } from '../../analysis/doctor/generated-kustomize.js';
import { HELM_FILES, KUSTOMIZE_FILES } from '../../analysis/doctor/monorepo.js';
import { application, examine, inputsOf, isMovedBy, link } from '../../analysis/doctor/support.js';
import { type Command, inRoot, render } from './render.js';

/** A file without the mark shapes the output only in ways that a broken one shows. */
function changed(file) {
  if (typeof file !== 'string') return link('nowhere');
  return file.includes('mark') ? file.replaceAll('mark', 'changed') : '**\n}{: [';
}

/** The files whose change, or whose creation, alters what the commands print or makes them fail. */
async function realInputs(files, commands: Command[], absent = {}): Promise<string[]> {
  const before = await render(files, commands);
  expect(await render(files, commands)).toBe(before);
  const alters = async (path) =>
    (await render({ ...files, [path]: absent[path] ?? changed(files[path]) }, commands).catch(() => '')) !== before;
  const paths = Object.keys({ ...files, ...absent }).sort();
  const altering = await pMap(paths, alters, { concurrency: 2 });
  return paths.filter((_, index) => altering[index]);
}

test.for(['apps/shop', 'apps/schema'])('doctor finds the files that kustomize build reads in %s', async (path) => {
  const real = await realInputs(
    KUSTOMIZE_FILES,
    inRoot(`kustomize build --enable-helm --load-restrictor LoadRestrictionsNone ${path}`),
  );
  expect(await inputsOf(KUSTOMIZE_FILES, { source: { path } })).toEqual(real);
});

test('doctor finds the files that helm template reads', async () => {
  const real = await realInputs(
    HELM_FILES,
    inRoot(
      'helm dependency build charts/web',
      'helm template web charts/web --include-crds -f charts/web/values-prod.yaml -f env/prod.yaml --set-file crt=env/tls.crt',
    ),
  );
  const helm = {
    valueFiles: ['values-prod.yaml', '$values/env/prod.yaml'],
    fileParameters: [{ path: '/env/tls.crt' }],
  };
  const found = await inputsOf(HELM_FILES, { sources: [{ path: 'charts/web', helm }, { ref: 'values' }] });
  // No template shows this one's version.
  expect(found).toEqual([...real, 'charts/lib/Chart.yaml'].sort());
});

// PATHGATE_TEST_SEEDS=300 tries more.
const SEEDS = [...Array(Number(process.env.PATHGATE_TEST_SEEDS ?? 8)).keys()];

describe.for([
  ['kustomize', generateKustomize],
  ['Helm', generateHelm],
])('in a generated %s repository', ([, generate]) => {
  test.for(SEEDS)('doctor misses no input and is sure of no other: seed %i', async (seed) => {
    const { files, absent, commands, source } = generate(seed);
    const real = await realInputs(files, commands, absent);
    const without = (paths: string[], others: string[]) => paths.filter((path) => !others.includes(path));
    const existing = real.filter((path) => path in files);
    expect(without(existing, await inputsOf(files, { source }))).toEqual([]);
    // Only Argo CD goes through the source's path.
    expect(without(await inputsOf(files, { source }, ['read']), [...real, source.path])).toEqual([]);

    const { annotation: paths } = (await examine(files, { source, paths: null })).at(-1);
    expect(await examine(files, { source, paths })).toEqual([]);
    expect(real.filter((path) => !isMovedBy(application({ source, paths }), path))).toEqual([]);
  });
});
