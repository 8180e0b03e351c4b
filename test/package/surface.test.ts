import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ensureBuilt, ROOT } from '../rig/lambda-template.js';
import { surfaceOf } from './surface.js';

// What `surfaceOf` read from the build of 22ff50d.
const { rights, ...released } = JSON.parse(
  readFileSync(new URL('../formats/v1-surface.json', import.meta.url), 'utf8'),
);

// `test/cluster/holds.test.ts` and `guard-install.test.ts` run installations without them.
const apiGroups = ['pathgate.internal'];
const OPTIONAL_RIGHTS = [
  { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  { apiGroups, resources: ['guards'], verbs: ['get', 'list'] },
  { apiGroups, resources: ['guards'], resourceNames: ['default'], verbs: ['update'] },
  { apiGroups, resources: ['rolloutstates'], verbs: ['get', 'list', 'create', 'update', 'delete'] },
].map((right) => JSON.stringify(right));

it('offers every released flag, export, prop and logical id, and needs no right that was not printed then', async () => {
  await ensureBuilt();
  const present = await surfaceOf(ROOT);
  for (const [kind, names] of Object.entries(released)) {
    expect(names.length, kind).toBeGreaterThan(0);
    expect(
      names.filter((name) => !present[kind].includes(name)),
      kind,
    ).toEqual([]);
  }
  expect(present.rights.filter((right) => !OPTIONAL_RIGHTS.includes(right))).toEqual(rights);
});
