// The manifests of an Application with a source hydrator. Argo CD's API renders its dry source, while a sync applies
// what the hydrator has committed. That is one plain file, so pathgate reads it from Git.
import type { Resource } from '../argocd/api.js';
import { type Application, syncedSources } from '../argocd/application.js';
import { LimitError, NotFoundError, UnavailableError } from '../common/errors.js';
import { LIMITS } from '../common/limits.js';
import { fieldsOf, isPlainObject } from '../common/values.js';
import { loadDocuments } from '../common/yaml.js';
import type { GitHost } from '../git/host.js';
import { shortSha } from '../git/objects.js';
import { groupOf, isSecret } from './edits.js';

const MANIFESTS = 'manifest.yaml';
const RENDERED = /\.(ya?ml|json|jsonnet)$/;
const MASK = '++++++++';

/** Throws `UnavailableError` as `ArgoApi` does. Secrets are masked as they are there. */
export async function hydratedManifests(
  git: Pick<GitHost, 'commit' | 'tree' | 'blob'>,
  repo: string,
  app: Application,
  commit: string,
): Promise<Resource[]> {
  const folder = syncedSources(app)[0]?.path ?? '';
  const cannot = (cause: string): Error => new UnavailableError(`its hydrated folder at ${shortSha(commit)} ${cause}`);
  try {
    let { entries } = await git.tree(repo, (await git.commit(repo, commit)).tree, false);
    for (const name of folder.split('/').filter((part) => part !== '' && part !== '.')) {
      const inner = entries.find(({ path, type }) => path === name && type === 'tree');
      if (!inner) throw cannot('is not in Git');
      ({ entries } = await git.tree(repo, inner.sha, false));
    }
    const [file, other] = entries.filter(({ path }) => RENDERED.test(path));
    if (file?.path !== MANIFESTS || other) throw cannot(`has other manifests than the hydrator's ${MANIFESTS}`);
    if ((file.size ?? 0) > LIMITS.argoAnswerBytes)
      throw cannot(`is over pathgate's limit of ${LIMITS.argoAnswerBytes / 2 ** 20} MiB`);
    const documents = loadDocuments((await git.blob(repo, file.sha)).toString());
    if (!Array.isArray(documents)) throw cannot(`has a fault in line ${documents.line} of ${MANIFESTS}`);
    return documents.filter(isPlainObject).map(masked);
  } catch (error) {
    if (error instanceof NotFoundError || error instanceof LimitError) throw cannot(`cannot be read: ${error.message}`);
    throw error;
  }
}

function masked(manifest: Resource): Resource {
  if (!isSecret({ group: groupOf(manifest), kind: String(manifest.kind) })) return manifest;
  const { data, stringData, ...rest } = manifest;
  const keys = Object.keys({ ...fieldsOf(data), ...fieldsOf(stringData) });
  return { ...rest, ...(keys[0] && { data: Object.fromEntries(keys.map((key) => [key, MASK])) }) };
}
