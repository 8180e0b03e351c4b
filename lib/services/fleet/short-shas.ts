import type { Located } from '../../adapters/files/manifests.js';
import { openLocalGit } from '../../adapters/git/local-git.js';
import { isCommitSha, mayBeSha } from '../../core/git/objects.js';
import { BRANCHES, TAGS } from '../../core/git/refs.js';
import { fieldsOf, mapsOf } from '../../core/inputs/fields.js';

/** A file does not show whether `facade2` is a ref or a short SHA. This writes out those that are SHAs in `repo`. */
export async function spellOutShas(applications: Located[], repo: string): Promise<void> {
  const sources = applications
    .map(({ object }) => fieldsOf(fieldsOf(object).spec))
    .flatMap(({ source, sources }) => mapsOf([source, sources].flat()))
    .filter(({ targetRevision: at }) => typeof at === 'string' && mayBeSha(at) && !isCommitSha(at));
  if (sources.length === 0) return;
  const git = await openLocalGit(repo);
  try {
    for (const source of sources) {
      const name = String(source.targetRevision);
      const isRef = (await git.ref('', BRANCHES + name)) ?? (await git.ref('', TAGS + name));
      if (!isRef) source.targetRevision = await git.resolve(name).catch(() => name);
    }
  } finally {
    await git.close();
  }
}
