// What `install` and `uninstall` do with an administrator's kubeconfig. The running pathgate has none of these rights.

import type { KubeConfig } from '@kubernetes/client-node';
import { ForbiddenError, NotFoundError, RejectedError, UnavailableError } from '../../common/errors.js';
import type { Administration, Manifest, ManifestId } from '../../common/ports.js';
import { fieldsOf, mapsOf, metadataOf, textOf } from '../../common/values.js';
import { type ApiAnswer, type ApiRequest, connectTo, isDenial, serverMessage } from './connection.js';

const PAGE_SIZE = 250;

function pathTo({ apiVersion, kind, metadata: { namespace, name } }: ManifestId): string {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

function failure(verb: string, { kind, metadata: { name } }: ManifestId, answer: ApiAnswer): Error {
  const said = `The cluster refused to ${verb} ${name ? `the ${kind} ${name}` : `${kind}s`} (${answer.status}: ${serverMessage(answer)}).`;
  if (answer.status === 404) return new NotFoundError(said);
  if (isDenial(answer) || answer.status === 400 || answer.status === 422) return new RejectedError(said);
  if (answer.status === 401 || answer.status === 403)
    return new ForbiddenError(`${said} This needs a cluster administrator's kubeconfig.`);
  return new UnavailableError(said);
}

export function administration(config: KubeConfig): Administration {
  const call = connectTo(config, {});

  /** Undefined for a 404 where that is `allowed`. */
  async function ask(
    verb: string,
    id: ManifestId,
    query: Record<string, string>,
    request: Omit<ApiRequest, 'path'>,
    allowed?: 404,
  ): Promise<unknown> {
    const answer = await call({ ...request, path: `${pathTo(id)}?${new URLSearchParams(query)}` });
    if (answer.status < 300) return answer.json;
    if (answer.status === allowed) return undefined;
    throw failure(verb, id, answer);
  }

  return {
    server: config.getCurrentCluster()?.server ?? '',
    get: async (id) => (await ask('read', id, {}, {}, 404)) as Manifest | undefined,
    async list(id, selectors) {
      const found = (await ask('list', id, selectors, {}, 404)) as { items?: Manifest[] } | undefined;
      // Kubernetes 1.30 leaves `items` out of an empty list of policies.
      return found && (found.items ?? []).map((item) => ({ ...item, apiVersion: id.apiVersion, kind: id.kind }));
    },
    async *each(id) {
      let next: string | undefined = '';
      do {
        const page = await ask('list', id, { limit: String(PAGE_SIZE), continue: next }, {});
        yield* mapsOf(fieldsOf(page).items);
        next = textOf(metadataOf(page).continue);
      } while (next);
    },
    async apply(manifest) {
      await ask(
        'apply',
        manifest,
        { fieldManager: 'pathgate-install', force: 'true' },
        { method: 'PATCH', apply: true, body: manifest },
      );
    },
    async remove(id, selectors = {}) {
      await ask('delete', id, selectors, { method: 'DELETE' }, 404);
    },
    async tryCreate(manifest) {
      const collection = { ...manifest, metadata: { namespace: manifest.metadata.namespace } };
      const answer = await call({ method: 'POST', path: `${pathTo(collection)}?dryRun=All`, body: manifest });
      if (isDenial(answer)) return serverMessage(answer);
      if (answer.status < 300) return undefined;
      throw failure('try to create', manifest, answer);
    },
  };
}
