import { execFileSync } from 'node:child_process';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SCALAR_DOCUMENT, SCALAR_SPEC } from '../../analysis/files/scalars.js';
import { CLUSTER_TOOL, ensureTool } from '../../rig/tools.js';

test('kubectl reads unquoted values as the tests of --apps expect', async () => {
  const kubectl = join(await ensureTool(CLUSTER_TOOL), 'kubectl');
  const args = ['patch', '--local', '--kubeconfig', devNull, '-f', '-', '--type', 'merge', '-p', '{}', '-o', 'json'];
  expect(JSON.parse(execFileSync(kubectl, args, { input: SCALAR_DOCUMENT, encoding: 'utf8' })).spec).toEqual(
    SCALAR_SPEC,
  );
});
