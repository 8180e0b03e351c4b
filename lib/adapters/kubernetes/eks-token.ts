import { Sha256 } from '@aws-crypto/sha256-js';
import { SignatureV4, type SignatureV4Init } from '@smithy/signature-v4';
import type { Clock } from '../../core/ports.js';
import { cached } from '../../core/util/cached.js';

/** EKS accepts a token for 15 minutes, and a warm function lives longer. */
const RENEW_AFTER_MS = 10 * 60_000;

export interface EksIdentity {
  clusterName: string;
  region: string;
  credentials: SignatureV4Init['credentials'];
}

/** A presigned GetCallerIdentity URL. Nothing is sent from here: EKS calls it to learn who we are. */
async function presign({ clusterName, region, credentials }: EksIdentity, now: number): Promise<string> {
  const hostname = `sts.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn: 60, signingDate: new Date(now) },
  );
  const parameters = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${parameters.join('&')}`).toString('base64url')}`;
}

/** Gives a bearer token for an EKS cluster, renewed well before it expires. */
export function eksToken(identity: EksIdentity, clock: Clock = Date): () => Promise<string> {
  const token = cached(() => presign(identity, clock.now()), clock);
  return () => token(RENEW_AFTER_MS);
}
