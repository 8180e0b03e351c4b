import { expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { hydratedManifests } from '../../lib/drift/hydrated.js';
import { memoryGit } from '../rig/memory-git.js';

const SECRET = 'apiVersion: v1\nkind: Secret\ndata: {old: aHVudGVyMg==}\nstringData: {new: hunter2}\n';
const sourceHydrator = { drySource: { repoURL: '' }, syncSource: { targetBranch: 'live', path: './out/cart/' } };

function read(files: Record<string, string>) {
  const git = memoryGit();
  return hydratedManifests(git.host, 'acme/fleet', { spec: { sourceHydrator } }, git.commit(files));
}

it("gives the hydrator's manifests, with Secrets masked as in Argo CD's API", async () => {
  const manifests = `${SECRET}---\nkind: ConfigMap\ndata: {since: 2030-01-01}\n---\n`;
  expect(await read({ 'out/cart/manifest.yaml': manifests, 'out/cart/hydrator.metadata': '{}' })).toEqual([
    { apiVersion: 'v1', kind: 'Secret', data: { old: '++++++++', new: '++++++++' } },
    { kind: 'ConfigMap', data: { since: '2030-01-01' } },
  ]);
});

it.for([
  [{ 'out/mail/manifest.yaml': SECRET }, 'is not in Git'],
  [{ 'out/cart/manifest.yaml': SECRET, 'out/cart/more.json': '{}' }, 'has other manifests'],
  [{ 'out/cart/manifest.yaml': 'password: [hunter2' }, 'has a fault in line'],
])('says why it cannot tell what %j applies', async ([files, cause]) => {
  const error = await read(files).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UnavailableError);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain('hunter2');
});
