import { expect, test } from 'vitest';
import { app, scene, URL } from './support.js';

function kiosk(path) {
  const drySource = { repoURL: URL, targetRevision: 'main', path: 'apps/cart' };
  const sourceHydrator = { drySource, syncSource: { targetBranch: 'env/prod', path } };
  return app('kiosk', { spec: { source: undefined, sourceHydrator } });
}

test.for(['kiosk', 'apps/cart'])('affected judges a hydrator to %s by the branch at hand', async (path, context) => {
  const git = scene(context, { 'apps/cart/README.md': '1' });
  async function movedBy(change, branch) {
    const { before, after } = git.push(change, { branch });
    const each = [];
    for (const args of [['--json'], ['--json', '--ref', branch]])
      each.push((await git.affected(before, after, [kiosk(path)], { args })).decisions[0]);
    expect(each).toMatchObject([{ refs: [branch] }, { refs: [branch], affected: each[0].affected }]);
    return each[0].affected;
  }
  expect(await movedBy({ 'apps/mail/cm.yaml': '2', 'apps/cart/README.md': '2' }, 'main')).toBe(false);
  expect(await movedBy({ 'apps/cart/cm.yaml': '2' }, 'main')).toBe(true);

  git.branch('env/prod', git.first);
  git.commit({ apps: null }, { branch: 'env/prod' });
  git.commit({ [`${path}/manifest.yaml`]: 'a: 1', [`${path}/hydrator.metadata`]: '{}' }, { branch: 'env/prod' });
  expect(await movedBy({ 'mail/manifest.yaml': 'a: 1' }, 'env/prod')).toBe(false);
  expect(await movedBy({ [`${path}/manifest.yaml`]: 'a: 2' }, 'env/prod')).toBe(true);
});
