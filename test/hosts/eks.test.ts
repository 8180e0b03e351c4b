import { EKSClient } from '@aws-sdk/client-eks';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eksCluster, eksToken } from '../../lib/hosts/kubernetes/eks.js';
import { startAws } from '../rig/aws/endpoint.js';
import { localAws } from '../rig/aws.js';

describe('EKS', () => {
  it('gets a new token, from the credentials of that time, before the old one is 14 minutes old', async () => {
    let now = Date.UTC(2026, 0, 1);
    let accessKeyId = 'FIRST';
    const credentials = async () => ({ accessKeyId, secretAccessKey: 'secret' });
    const token = eksToken({ clusterName: 'main', region: 'us-east-1', credentials }, { now: () => now });
    const first = await token();
    accessKeyId = 'SECOND';
    now += 60_000;
    expect(await token()).toBe(first);
    now += 13 * 60_000;
    const { searchParams } = new URL(Buffer.from((await token()).replace('k8s-aws-v1.', ''), 'base64url').toString());
    expect(searchParams.get('X-Amz-Date')).toBe('20260101T001400Z');
    expect(searchParams.get('X-Amz-Credential')).toMatch(/^SECOND\//);
  });

  it('is unavailable while the cluster is missing or being created, and is then described once', async () => {
    const aws = await startAws();
    onTestFinished(() => aws.stop());
    const connect = eksCluster(new EKSClient(localAws(aws.endpoint)), 'main');
    await expect(connect()).rejects.toMatchObject({
      name: 'UnavailableError',
      message: expect.stringContaining('cluster main'),
    });
    aws.clusters.set('main', { status: 'CREATING' });
    await expect(connect()).rejects.toThrow('Its status is CREATING');
    aws.clusters.set('main', { endpoint: 'https://127.0.0.1:1', certificateAuthority: { data: 'Y2E=' } });
    expect(await connect()).toBe(await connect());
    expect(aws.calls).toHaveLength(3);
  });
});
