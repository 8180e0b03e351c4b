import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { childEnvironment } from '../environment.js';
import { answersOk, freePort, startProcess } from '../processes.js';
import { auditPolicy } from './audit.js';
import { kubeClient } from './client.js';

export async function startEtcd(bin: string, dir: string) {
  const [url, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const etcd = await startProcess({
    command: join(bin, 'etcd'),
    args: [
      `--data-dir=${join(dir, 'etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      `--quota-backend-bytes=${8 * 2 ** 30}`,
      '--unsafe-no-fsync',
    ],
    env: childEnvironment(process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {}),
    logFile: join(dir, 'etcd.log'),
    ready: () => answersOk(`${url}/health`),
  });
  return { url, stop: etcd.stop };
}

/** An API server with an administrator, and two users who have no rights: `on-call`, and `user`, whose calls are audited. */
export async function startApiServer(bin: string, dir: string, etcdUrl: string, user: string, flags: string[] = []) {
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const tokens = { admin: randomUUID(), user: randomUUID(), onCall: randomUUID(), authenticator: randomUUID() };
  const users = [
    `${tokens.admin},admin,1,system:masters`,
    `${tokens.user},${user},2`,
    `${tokens.onCall},on-call,3,on-call`,
    // It only impersonates. An audit policy goes by who signed in, so the administrator cannot do that job.
    `${tokens.authenticator},authenticator,4,system:masters`,
  ];

  function file(name: string, content: string | Buffer): string {
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  }
  const auditFile = file('audit.log', '');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const keyFile = file('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  // The server makes this certificate for itself.
  const readCa = (): string => readFileSync(join(dir, 'apiserver.crt'), 'utf8');

  const { stop } = await startProcess({
    command: join(bin, 'kube-apiserver'),
    args: [
      `--etcd-servers=${etcdUrl}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${port}`,
      `--cert-dir=${dir}`,
      '--endpoint-reconciler-type=none',
      `--token-auth-file=${file('tokens.csv', users.join('\n'))}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      `--service-account-issuer=${url}`,
      '--service-cluster-ip-range=10.0.0.0/24',
      '--disable-admission-plugins=ServiceAccount',
      `--audit-policy-file=${file('audit-policy.json', JSON.stringify(auditPolicy([user, 'authenticator'])))}`,
      `--audit-log-path=${auditFile}`,
      '--audit-log-maxsize=10000',
      ...flags,
    ],
    env: childEnvironment(),
    logFile: join(dir, 'kube-apiserver.log'),
    async ready() {
      const client = kubeClient(url, readCa(), tokens.admin);
      return Boolean(await client.request('GET', '/readyz').finally(client.disconnect));
    },
  });
  return { port, url, ca: readCa(), tokens, auditFile, stop };
}
