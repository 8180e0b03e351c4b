import { devNull } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { eksToken } from '../../../lib/hosts/kubernetes/eks.js';
import { run } from '../../rig/lambda-template.js';
import { ensureTool } from '../../rig/tools.js';

const AWS_CLI = { name: 'awscli', packages: ['awscli'] };

function decode(token: string) {
  const [, encoded = ''] = /^k8s-aws-v1\.([\w-]+)$/.exec(token) ?? [];
  const { origin, pathname, search } = new URL(Buffer.from(encoded, 'base64url').toString());
  // Left encoded, so that the escaping is compared too.
  return { origin, pathname, parameters: search.slice(1).split('&').sort() };
}

describe('the EKS token', () => {
  it.each([
    ['eu-west-1', 'session+token/with=signs'],
    ['cn-north-1', undefined],
  ])('equals that of `aws eks get-token` in %s, signature and all', async (region, sessionToken) => {
    const credentials = { accessKeyId: 'test', secretAccessKey: 'test/secret', sessionToken };
    const aws = join(await ensureTool(AWS_CLI), 'aws');
    // The command only signs. An endpoint setting would change what it signs, so a closed proxy keeps it off the network.
    const { stdout } = await run(aws, ['eks', 'get-token', '--cluster-name', 'main_1', '--region', region], {
      env: {
        AWS_ACCESS_KEY_ID: credentials.accessKeyId,
        AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
        AWS_SESSION_TOKEN: sessionToken,
        AWS_CONFIG_FILE: devNull,
        AWS_SHARED_CREDENTIALS_FILE: devNull,
        AWS_EC2_METADATA_DISABLED: 'true',
        AWS_STS_REGIONAL_ENDPOINTS: 'regional',
        HTTPS_PROXY: 'http://127.0.0.1:1',
      },
    });
    const theirs = decode(JSON.parse(stdout).status.token);
    const signedAt = theirs.parameters
      .join()
      .replace(/.*X-Amz-Date=(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z.*/, '$1-$2-$3T$4:$5:$6Z');
    const ours = (clusterName: string) =>
      eksToken({ clusterName, region, credentials }, { now: () => Date.parse(signedAt) })();

    expect(decode(await ours('main_1'))).toEqual(theirs);
    expect(decode(await ours('other'))).not.toEqual(theirs);
  });
});
