import { applicationHandle, type TestApp } from './applications.js';
import { type ArgoOptions, startArgo } from './argo.js';
import { type Push, pushPayload } from './deliveries.js';
import { type GitHubOptions, startGitHub } from './github.js';
import { allowing } from './kubernetes/client.js';
import { startKubernetes } from './kubernetes.js';
import { type ApplicationOptions, applicationManifest } from './manifests.js';
import { undoOnFailure } from './processes.js';
import { type CommitOptions, createRepository, type FileContent } from './repository.js';
import { waitUntil } from './wait.js';

export interface WorldOptions extends ArgoOptions {
  github?: GitHubOptions;
  /** The kinds that get Argo CD's own schema. Tests whose writes are validated elsewhere need none. */
  validated?: string[];
  hasRights?: boolean;
}

export type World = Awaited<ReturnType<typeof startWorld>>;
export type Fleet = Awaited<ReturnType<World['createFleet']>>;

/** Kubernetes, Argo CD and GitHub. Start one for a test file; tests that each make a fleet can share it at once. */
export async function startWorld(options: WorldOptions = {}) {
  const undo: (() => unknown)[] = [];
  let fleets = 0;
  async function stop(): Promise<void> {
    for (const step of undo.splice(0).reverse()) await step();
  }

  const { github, kubernetes, argo } = await undoOnFailure(stop, async () => {
    const github = await startGitHub(options.github);
    undo.push(github.close);
    const kubernetes = await startKubernetes(options);
    undo.push(kubernetes.stop);
    const argo = await startArgo(kubernetes, options);
    undo.push(argo.stop);
    return { github, kubernetes, argo };
  });

  /** A repository of its own, with one commit, that GitHub hosts and Argo CD knows. */
  async function createFleet() {
    const number = ++fleets;
    const name = `acme/fleet-${number}`;
    const url = github.repoUrl(name);
    const repository = createRepository();
    let apps = 0;
    undo.unshift(repository.remove);
    repository.commit({ 'README.md': `# ${name}\n` });
    github.addRepository(name, repository);
    await argo.registerRepository(url);
    const payload = (push: Push) => pushPayload(repository, { name, serverUrl: github.url, ...push });

    /** Commits an Application's directory and makes its destination, for an Application that something else creates. */
    async function prepareApp(appName = `app-${number}-${++apps}`, namespace?: string): Promise<TestApp> {
      const app = applicationHandle(kubernetes, appName, namespace);
      repository.commit(app.files());
      await kubernetes.ensureNamespace(appName);
      return app;
    }

    return {
      ...repository,
      name,
      url,
      payload,
      /** Commits, and returns the payload for the caller to deliver or to lose. */
      push(files: Record<string, FileContent>, commit: CommitOptions = {}) {
        const ref = `refs/heads/${commit.branch ?? repository.defaultBranch}`;
        const before = repository.readRef(ref);
        return payload({ ref, before, after: repository.commit(files, commit) });
      },
      prepareApp,
      /** An Application with one Deployment of one replica. It does not wait for the first sync; `synced` does. */
      async createApp(application: ApplicationOptions & { name?: string } = {}): Promise<TestApp> {
        const app = await prepareApp(application.name, application.namespace);
        await kubernetes.create(applicationManifest(app.name, url, application));
        return app;
      },
    };
  }

  /** Deletes all Applications and their owners, since each costs every later sweep and restart. What they deployed stays. */
  async function deleteApplications(): Promise<void> {
    for (const kind of ['ApplicationSet', 'Application']) {
      // A parent may create its children again before it goes.
      await waitUntil(`each ${kind} to be deleted`, async () => {
        const left = (
          await Promise.all(kubernetes.namespaces.map((namespace) => kubernetes.list(kind, namespace)))
        ).flat();
        await Promise.all(
          left.map(async ({ metadata: { namespace, name, finalizers } }) => {
            const key = `${namespace}/${name}`;
            if (finalizers) await kubernetes.patch(kind, key, { metadata: { finalizers: null } }).catch(allowing(404));
            await kubernetes.delete(kind, key).catch(allowing(404));
          }),
        );
        return left.length === 0;
      });
    }
  }

  return { github, kubernetes, argo, createFleet, deleteApplications, stop };
}
