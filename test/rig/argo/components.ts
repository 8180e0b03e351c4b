import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { childEnvironment } from '../environment.js';
import { ARGOCD_NAMESPACE } from '../kubernetes/client.js';
import { acceptsConnections, answersOk, freePort, type ProcessOptions } from '../processes.js';
import { argoTool, CLUSTER_TOOL, ensureTool } from '../tools.js';

export type Component =
  'redis' | 'repo-server' | 'application-controller' | 'server' | 'commit-server' | 'applicationset-controller';

/** How to start a component, and where it listens. */
export interface ComponentPlan extends ProcessOptions {
  port: number;
  metricsPort?: number;
}

interface Installation {
  version: string;
  dir: string;
  kubeconfig: string;
  namespaces: string[];
  auth?: boolean;
  hydrator?: boolean;
  env?: NodeJS.ProcessEnv;
}

const SCRATCH_VARIABLES = [
  'ARGOCD_TLS_DATA_PATH',
  'ARGOCD_SSH_DATA_PATH',
  'ARGOCD_GNUPGHOME',
  'ARGOCD_GPG_DATA_PATH',
  'ARGOCD_PLUGINSOCKFILEPATH',
  'HOME',
  'TMPDIR',
];

const HOST = '127.0.0.1';
const UNUSED = `${HOST}:1`;

export async function planComponents(installation: Installation): Promise<Record<Component, ComponentPlan>> {
  const { version, dir, kubeconfig, namespaces } = installation;
  const tools = await ensureTool(CLUSTER_TOOL);
  const binary = join(await ensureTool(argoTool(version)), 'argocd');
  const scratch = Object.fromEntries(SCRATCH_VARIABLES.map((name) => [name, join(dir, name.toLowerCase())]));
  for (const folder of Object.values(scratch)) mkdirSync(folder, { mode: 0o700 });
  const env = childEnvironment({
    ...scratch,
    PATH: `${tools}${delimiter}${process.env.PATH}`,
    KUBECONFIG: kubeconfig,
    HOSTNAME: 'controller-0',
    // By default every repo server on the machine binds the same socket.
    ARGOCD_ASK_PASS_SOCK: join(dir, 'askpass.sock'),
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_APPLICATION_NAMESPACES: namespaces.filter((name) => name !== ARGOCD_NAMESPACE).join(),
    ...installation.env,
  });

  const [redis, repo, repoMetrics, controller, server, serverMetrics, generator, commit, commitMetrics] =
    await Promise.all([
      freePort(),
      freePort(),
      freePort(),
      freePort(),
      freePort(),
      freePort(),
      freePort(),
      freePort(),
      freePort(),
    ]);
  const listen = (port: number, metricsPort: number): string[] => [
    `--address=${HOST}`,
    `--port=${port}`,
    `--metrics-address=${HOST}`,
    `--metrics-port=${metricsPort}`,
  ];
  const useRedis = `--redis=${HOST}:${redis}`;
  const useRepoServer = `--repo-server=${HOST}:${repo}`;

  function argo(name: Component, port: number, metricsPort: number | undefined, args: string[]): ComponentPlan {
    const ready = () => acceptsConnections(port);
    const logFile = join(dir, `${name}.log`);
    // As in Argo CD's image. The name chooses the component, and Kubernetes records it as the manager of its writes.
    const command = join(dir, `argocd-${name}`);
    symlinkSync(binary, command);
    return { command, args, env, logFile, ready, port, metricsPort };
  }

  return {
    redis: {
      ...argo('redis', redis, undefined, ['--bind', HOST, '--port', `${redis}`, '--save', '', '--dir', dir]),
      command: join(tools, 'redis-server'),
    },
    'repo-server': argo('repo-server', repo, repoMetrics, [...listen(repo, repoMetrics), useRedis]),
    'application-controller': argo('application-controller', controller, controller, [
      useRedis,
      useRepoServer,
      // The controller has no setting for this address, and serves its metrics on every interface.
      `--metrics-port=${controller}`,
      // Tests say when Argo CD polls.
      '--app-resync=3600',
      '--app-resync-jitter=0',
      ...(version.startsWith('2.') ? [] : [`--commit-server=${HOST}:${commit}`]),
      ...(installation.hydrator ? ['--hydrator-enabled'] : []),
    ]),
    'commit-server': argo('commit-server', commit, commitMetrics, listen(commit, commitMetrics)),
    server: {
      ...argo('server', server, serverMetrics, [
        ...listen(server, serverMetrics),
        useRedis,
        useRepoServer,
        '--insecure',
        ...(installation.auth ? [] : ['--disable-auth']),
        `--dex-server=${UNUSED}`,
      ]),
      ready: () => answersOk(`http://${HOST}:${server}/healthz`),
    },
    'applicationset-controller': argo('applicationset-controller', generator, undefined, [
      `--namespace=${ARGOCD_NAMESPACE}`,
      `--argocd-repo-server=${HOST}:${repo}`,
      '--metrics-addr=0',
      '--probe-addr=0',
      `--webhook-addr=${HOST}:${generator}`,
    ]),
  };
}
