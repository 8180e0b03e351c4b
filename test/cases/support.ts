import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pushPayload } from '../rig/deliveries.js';
import { applicationManifest } from '../rig/manifests.js';
import { createRepository } from '../rig/repository.js';
import { callPathgate } from './in-process.js';

export const URL = 'https://github.com/acme/fleet.git';

export const app = (name, options = {}) => applicationManifest(name, options.repoURL ?? URL, options);

/** An Application on `apps/cart`, whatever its name. */
export function cart(name, { repoURL = URL, path = 'apps/cart', ...options } = {}) {
  const targetRevision = 'targetRevision' in options ? options.targetRevision : 'main';
  return app(name, { ...options, spec: { source: { repoURL, path, targetRevision }, ...options.spec } });
}

export const withSources = (name, sources, options = {}) =>
  app(name, { ...options, spec: { source: undefined, sources } });

/** As Argo CD leaves it after a sync by hand of each of these commits in turn. */
export function deployedAt(application, ...revisions) {
  const { source } = application.spec;
  const at = '2026-01-01T00:00:00Z';
  const initiatedBy = { username: 'admin' };
  const revision = revisions.at(-1);
  const status = {
    sync: { status: 'Synced', revision, comparedTo: { source } },
    history: revisions.map((one, id) => ({ id, revision: one, source, deployedAt: at, initiatedBy })),
    operationState: {
      phase: 'Succeeded',
      operation: { sync: { revision }, initiatedBy },
      syncResult: { revision, source },
      startedAt: at,
      finishedAt: at,
    },
  };
  return { ...application, status };
}

export const moved = (decisions) =>
  decisions
    .filter(({ affected }) => affected)
    .map((decision) => decision.app.replace('argocd/', ''))
    .sort();

/** The commits that a decision's patch permits, one for each source. */
export const permitOf = ({ patch }) =>
  patch.status.operationState.operation.info.find(({ name }) => name === 'pathgate/permit').value.split(',');

export const byName = (decisions) =>
  Object.fromEntries(decisions.map((decision) => [decision.app.replace('argocd/', ''), decision]));

/** A repository with `apps/cart` and `apps/mail` in its first commit, and the commands to run on it. */
export function scene({ onTestFinished }, files = {}, variables = {}) {
  const repository = createRepository();
  onTestFinished(repository.remove);
  const first = repository.commit({ 'apps/cart/cm.yaml': '1', 'apps/mail/cm.yaml': '1', 'README.md': '1', ...files });
  const inputs = join(repository.dir, 'inputs');
  mkdirSync(inputs);

  function save(content) {
    const file = join(inputs, `${readdirSync(inputs).length}.json`);
    writeFileSync(file, typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content));
    return file;
  }

  async function run(args, env) {
    const result = await callPathgate(args, { env: { ...variables, ...env } });
    const json = args.includes('--json') && result.stdout ? JSON.parse(result.stdout) : {};
    return { ...result, ...json };
  }

  const payload = (push) => pushPayload(repository, push);
  return {
    ...repository,
    first,
    save,
    payload,
    push(changes, options = {}) {
      const ref = `refs/heads/${options.branch ?? 'main'}`;
      const before = repository.readRef(ref);
      return payload({ ref, before, after: repository.commit(changes, options) });
    },
    replay: (events, objects, { repo = repository.dir, args = ['--json'], env } = {}) =>
      run(
        [
          'replay',
          ...events.map(save),
          ...(objects ? ['--apps', save(objects)] : []),
          ...(repo ? ['--repo', repo] : []),
          ...args,
        ],
        env,
      ),
    affected: (base, head, objects, { args = ['--json'], env } = {}) =>
      run(
        ['affected', base, head, ...(objects ? ['--apps', save(objects)] : []), '--repo', repository.dir, ...args],
        env,
      ),
  };
}

/** With the paths annotation in place of `auto`. */
export const annotatedScene = (context, files) => scene(context, files, { PATHGATE_DEFAULT_PATHS: 'annotation' });

export function rollout(text, name = 'web') {
  const metadata = { name, namespace: 'argocd', labels: { 'pathgate/rollout': 'true' } };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'rollout.yaml': text } };
}

/** As release 0d87c60 left an Application in its mode `pin`. */
export function pinnedAt(name, commit, ref = 'main') {
  const annotations = { 'pathgate/track': ref, 'pathgate/pinned': JSON.stringify({ revisions: [commit] }) };
  return deployedAt(cart(name, { mode: 'pin', targetRevision: commit, annotations }), commit);
}
