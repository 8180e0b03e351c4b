import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { beforeAll, expect, test } from 'vitest';
import { HELM_FILES, KUSTOMIZE_FILES } from '../doctor/monorepo.js';
import { inputsOf, link, writeFiles } from '../doctor/support.js';
import { childEnvironment } from '../rig/environment.js';
import { CLUSTER_TOOL, ensureTool } from '../rig/tools.js';

let bin: string;

beforeAll(async () => {
  bin = await ensureTool(CLUSTER_TOOL);
});

/** The output of the last command, run on a fresh copy of the files. */
async function render(files, commands: string[]): Promise<string> {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-render-'));
  const homes = { HELM_CACHE_HOME: dir, HELM_CONFIG_HOME: dir, HELM_DATA_HOME: dir };
  const env = childEnvironment({ ...homes, PATH: bin + delimiter + process.env.PATH });
  try {
    writeFiles(dir, files);
    let output = '';
    for (const [program, ...args] of commands.map((command) => command.split(' '))) {
      output = (await promisify(execFile)(program, args, { cwd: dir, env })).stdout;
    }
    return output;
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** A file without the mark shapes the output only in ways that a broken one shows. */
function changed(file) {
  if (typeof file !== 'string') return link('nowhere');
  return file.includes('mark') ? file.replaceAll('mark', 'changed') : '**\n}{: [';
}

/** The files whose change alters what the commands print, or makes them fail. */
async function realInputs(files, commands: string[]): Promise<string[]> {
  const before = await render(files, commands);
  expect(await render(files, commands)).toBe(before);
  const alters = async (path) =>
    (await render({ ...files, [path]: changed(files[path]) }, commands).catch(() => '')) !== before;
  const paths = Object.keys(files).sort();
  const altering = await pMap(paths, alters, { concurrency: 2 });
  return paths.filter((_, index) => altering[index]);
}

test.for(['apps/shop', 'apps/schema'])('doctor finds the files that kustomize build reads in %s', async (path) => {
  const real = await realInputs(KUSTOMIZE_FILES, [
    `kustomize build --enable-helm --load-restrictor LoadRestrictionsNone ${path}`,
  ]);
  expect(await inputsOf(KUSTOMIZE_FILES, { source: { path } })).toEqual(real);
});

test('doctor finds the files that helm template reads', async () => {
  const real = await realInputs(HELM_FILES, [
    'helm dependency build charts/lib',
    'helm dependency build charts/web',
    'helm template web charts/web --include-crds -f charts/web/values-prod.yaml -f env/prod.yaml --set-file crt=env/tls.crt',
  ]);
  const helm = {
    valueFiles: ['values-prod.yaml', '$values/env/prod.yaml'],
    fileParameters: [{ path: '/env/tls.crt' }],
  };
  const found = await inputsOf(HELM_FILES, { sources: [{ path: 'charts/web', helm }, { ref: 'values' }] });
  // These two are read for their dependencies, and no template shows their versions.
  expect(found).toEqual([...real, 'charts/core/Chart.yaml', 'charts/lib/Chart.yaml'].sort());
});
