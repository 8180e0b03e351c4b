import { describe, expect, it } from 'vitest';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { checkAuthorization } from '../../lib/gate/links/requests.js';
import { eksCures, kubeconfigCures } from '../../lib/hosts/kubernetes/cures.js';
import { answeringRequests } from '../../lib/hosts/lambda/links.js';
import { mayCheck } from '../../lib/hosts/serve/check.js';

const caller = { settings: DEFAULT_SETTINGS };

describe('the cure', () => {
  it.each([
    [
      false,
      true,
      [],
      'is private: set vpcId to vpc-1, subnetIds to private subnets of it, and clusterSecurityGroupId to sg-1',
    ],
    [
      true,
      true,
      ['192.0.2.0/24'],
      'admits only 192.0.2.0/24, and a function outside a VPC has no fixed address: set vpcId to vpc-1',
    ],
    [true, false, ['192.0.2.0/24'], "add the gateway's address to that list"],
    [true, false, ['0.0.0.0/0'], 'open to all. Functions in a VPC need a NAT gateway'],
    [true, true, ['0.0.0.0/0'], 'so set clusterSecurityGroupId to sg-1'],
  ])('for an EKS endpoint that is public: %s, private: %s, from %j', (isPublic, isPrivate, publicAccessCidrs, cure) => {
    const resourcesVpcConfig = {
      ...{ vpcId: 'vpc-1', clusterSecurityGroupId: 'sg-1', publicAccessCidrs },
      ...{ endpointPublicAccess: isPublic, endpointPrivateAccess: isPrivate },
    };
    expect(eksCures(caller, 'role', 'main', { resourcesVpcConfig }).unreachable).toContain(cure);
  });

  it.each([
    ['system:serviceaccount:argocd:pathgate-default', [], false, ' --service-account" as'],
    ['someone', ['pathgate-default'], false, '--namespace argocd" as'],
    ["o'neil $(id)", [], false, ` --user 'o'\\''neil $(id)'" as`],
    ['someone', [], true, '--service-account" as a cluster administrator. Then put the token of the ServiceAccount'],
  ])('for missing rights fits %s in %j, as the preview function: %s', (username, groups, isPreview, cure) => {
    expect(kubeconfigCures({ ...caller, isPreview }, 'the kubeconfig').forbidden({ username, groups })).toContain(cure);
  });
});

describe('a request for proofs', () => {
  it('is answered once for a batch, and not from the queue to which previews can send', async () => {
    const record = (queue: string, body: object) => ({ eventSourceARN: `arn:${queue}`, body: JSON.stringify(body) });
    const [proved, handled] = [[], []];
    const handler = answeringRequests(
      async (request) => [proved.push(request)],
      { sqs: { send: async () => {} }, urls: { pushes: '/a.fifo' } },
      async ({ Records }) => handled.push(...Records) && { batchItemFailures: [] },
    );
    const [prove, other] = [{ v: 1, kind: 'prove' }, record('a.fifo', { v: 1, kind: 'renew' })];
    await handler({ Records: [record('a.fifo', prove), other, record('a.fifo', prove)] }, {});
    await handler({ Records: [record('waits', prove), record('a.fifo', { v: 1, kind: 'check' })] }, {});
    expect([proved, handled]).toEqual([[prove], [other]]);
  });

  it("frees the batch's other messages while a proof hangs, but for one that failed", async () => {
    const record = (id: string, kind: string) => ({
      ...{ messageId: id, receiptHandle: id, eventSourceARN: 'arn:a.fifo' },
      body: JSON.stringify({ v: 1, kind }),
    });
    const deleted = [];
    let endProof: () => void;
    const answering = answeringRequests(
      () => new Promise((resolve) => (endProof = resolve)),
      { sqs: { send: async ({ input }) => deleted.push(input) }, urls: { pushes: '/a.fifo' } },
      async () => ({ batchItemFailures: [{ itemIdentifier: 'failed' }] }),
    )({ Records: [record('proof', 'prove'), record('done', 'hint'), record('failed', 'hint')] }, {});
    await expect.poll(() => deleted).toEqual([{ QueueUrl: '/a.fifo', ReceiptHandle: 'done' }]);
    endProof();
    expect(await answering).toEqual({ batchItemFailures: [{ itemIdentifier: 'failed' }] });
  });

  it('reaches serve only with a fresh signature by one of its secrets', () => {
    const now = 1_800_000_000;
    const may = (authorization, secrets = ['new', 'old']) => mayCheck(authorization, secrets, now * 1000);
    expect([checkAuthorization('new', now), checkAuthorization('old', now - 300)].map((one) => may(one))).toEqual([
      true,
      true,
    ]);
    const refused = [
      undefined,
      '',
      `Pathgate ${now}.`,
      checkAuthorization('other', now),
      checkAuthorization('new', now + 301),
    ];
    expect(refused.filter((one) => may(one))).toEqual([]);
    expect(may(checkAuthorization('', now), [])).toBe(false);
  });
});
