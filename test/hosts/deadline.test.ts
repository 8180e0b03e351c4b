import { generateKeyPairSync } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { describe, expect, it } from 'vitest';
import { inTime, pause, withDeadline } from '../../lib/common/deadline.js';
import { OutOfTimeError } from '../../lib/common/errors.js';
import { githubHost } from '../../lib/git/github/host.js';
import { requestsAsApp } from '../../lib/git/github/requests.js';
import { NotInstalledError } from '../../lib/git/github/tokens.js';
import { argoApi } from '../../lib/hosts/argocd.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { kubeConfigFromText } from '../../lib/hosts/kubernetes/config.js';
import { localAws } from '../rig/aws.js';
import { ROOT } from '../rig/lambda-template.js';
import { eventually, failureOf, range, scratch, scriptedServer, writeKubeconfig } from './support.js';

const { privateKey } = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const shaOf = (index: number) => `${index}`.padStart(40, '0');
const never = () => new Promise(() => {});

const CALLS = {
  'GitHub, also for calls that wait for a slot': (apiUrl) => {
    const git = githubHost({ apiUrl, auth: async () => 'token' });
    return Promise.any(range(40).map((at) => git.blob('acme/a', shaOf(at)))).catch(({ errors }) => {
      throw errors.at(-1);
    });
  },
  "the App's sign-in": (apiUrl) => requestsAsApp({ apiUrl, appId: '1', privateKey })('GET /app'),
  "Git's public refs": (url) =>
    githubHost({ apiUrl: url, serverUrl: url, auth: () => Promise.reject(new NotInstalledError('No.')) }).refs(
      'acme/a',
      'refs/tags/',
    ),
  'the cluster': (url) =>
    kubernetesCluster(kubeConfigFromText(readFileSync(writeKubeconfig(scratch(), url), 'utf8'))).getApplication(
      'argocd',
      'cart',
    ),
  "Argo CD's API": (server) =>
    argoApi({ server, token: 'a.b.c' }).managedResources({ metadata: { namespace: 'a', name: 'b' }, spec: {} }),
  AWS: (url) => dynamoTable(new DynamoDBClient(localAws(url)), 'things').get({ partition: 'p', sort: 's' }),
};

describe("a function's deadline", () => {
  it.each(Object.entries(CALLS))('ends a call to %s, and blames no service', async (_, call) => {
    const { url, requests } = await scriptedServer(() => undefined);
    expect(await failureOf(withDeadline(300, () => call(url)))).toBeInstanceOf(OutOfTimeError);
    await eventually(() => expect(requests.filter(({ socket }) => !socket.destroyed)).toEqual([]));
  });

  it('ends the work first, starts no more of it, and leaves time for saving', async () => {
    const calls = [];
    const call = (name: string) => async () => void calls.push(name);
    await withDeadline(2000, async () => {
      await expect(inTime(60_000, never)).rejects.toThrow(OutOfTimeError);
      await inTime(1000, call('saving'), 'saving');
      await pause(5, 'saving');
      await expect(inTime(1000, call('work'))).rejects.toThrow(OutOfTimeError);
    });
    expect(calls).toEqual(['saving']);
  });

  it('refuses a wait that would outlast it', async () => {
    await expect(withDeadline(600_000, () => pause(590_000))).rejects.toThrow(OutOfTimeError);
  });

  it("leaves a call's own time-out to the call, and is over with its invocation", async () => {
    const call = (signal) => new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)));
    await expect(withDeadline(600_000, () => inTime(10, call))).rejects.toThrow('no answer in 0.01 s');
    await withDeadline(0, async () => {});
    expect(await inTime(10, async () => 'made')).toBe('made');
  });

  it('is known to every adapter, since none has a timer of its own', () => {
    // `serve` and the command `check` run in no function.
    const files = ['lib/git/github', 'lib/hosts'].flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
        .filter((file) => file.endsWith('.ts') && !/^serve|^aws\/check/.test(file))
        .map((file) => join(folder, file)),
    );
    expect(files.length).toBeGreaterThan(20);
    expect(
      files.filter((file) => /setTimeout|AbortSignal\.timeout/.test(readFileSync(join(ROOT, file), 'utf8'))),
    ).toEqual([]);
  });
});
