import { onTestFinished } from 'vitest';
import { handlePushes } from '../../../lib/gate/dispatch.js';
import { proveGitHub } from '../../../lib/gate/links/github.js';
import { githubHost } from '../../../lib/git/github/host.js';
import { fixedConnection } from '../../../lib/git/github/tokens.js';
import { listen } from '../../../lib/hosts/serve/http.js';
import { embeddedQueues } from '../../../lib/hosts/serve/queues.js';
import { testContext } from '../../rig/context.js';
import { WEBHOOK_SECRET } from '../../rig/deliveries.js';
import { startGitHub } from '../../rig/github.js';
import { memoryRepository } from '../../rig/memory-git.js';

export const REPO = 'acme/fleet';

/** The stand-in for GitHub, whose webhooks reach the real receive, queue and plan. `isServe`: the URL is not known. */
export async function githubScene({ settings = {}, isServe = false } = {}) {
  const github = await startGitHub();
  onTestFinished(github.close);
  const repository = memoryRepository();
  const head = repository.commit({ a: '1' });
  const queues = embeddedQueues(console);
  onTestFinished(queues.stop);
  const git = githubHost({ apiUrl: github.apiUrl, auth: async () => 'token' });
  const wiring = { git, queues: queues.queues, clock: Date, settings: { githubServerUrl: github.url, ...settings } };
  const { context } = testContext(wiring);
  const receiving = { report: context.report, secrets: async () => [WEBHOOK_SECRET], pushes: queues.queues.pushes };
  const listener = await listen({ host: '127.0.0.1', port: 0 }, receiving, { swept: () => undefined });
  onTestFinished(listener.close);

  const scene = {
    ...{ github, context },
    hook: { url: `${listener.url}/webhook`, secret: WEBHOOK_SECRET },
    repos: [] as string[],
    credentials: {},
    isPlanning: true,
    serve(name: string, isPrivate = true): void {
      github.addRepository(name, repository);
      github.setPrivate(name, isPrivate);
      scene.repos.push(name);
    },
    async settle(): Promise<void> {
      await github.delivered();
      await queues.idle(['pushes']);
    },
    async push(name = REPO): Promise<void> {
      await github.notify(name, 'push', repository.pushPayload(name, { before: head, after: head }));
      await scene.settle();
    },
    /** An installed App, whose key pathgate has. */
    async useApp(options = {}) {
      const app = github.addApp({ hook: scene.hook, ...options });
      const installation = app.install();
      scene.credentials = { appId: `${app.id}`, privateKey: app.privateKey };
      await scene.settle();
      return Object.assign(app, { installation });
    },
    useToken(permissions: object, repositories?: string[]) {
      const grant = github.addToken({ contents: 'read', ...permissions }, repositories);
      scene.credentials = { token: grant.token };
      return grant;
    },
    repeat(links = {}, deadline?: number) {
      const connection = { ...fixedConnection(github.apiUrl, scene.credentials), serverUrl: github.url };
      const where = isServe
        ? { github: connection }
        : { github: { ...connection, secretId: 'id' }, webhookUrl: scene.hook.url };
      return proveGitHub({ ...context, deadline }, { ...where, repos: scene.repos, ...links });
    },
    check: (deadline?: number) => scene.repeat({ redeliver: true }, deadline),
  };
  const plan = async (batch) => (scene.isPlanning ? handlePushes(context, batch) : []);
  queues.consume(['pushes'], plan, { concurrency: 1, batchSize: 10 });
  scene.serve(REPO);
  return scene;
}

/** Each proof that is not `ok`, in one line. */
export function troubles(proofs): string[] {
  return proofs.flatMap(({ link, outcome, message, fix }) =>
    outcome === 'ok' ? [] : `${link} ${outcome}: ${message} -> ${fix}`,
  );
}
