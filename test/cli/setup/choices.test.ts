import { describe, expect, it } from 'vitest';
import { firstSettings, laterSettings, ownerFor, withoutNones } from '../../../lib/cli/setup/choices.js';
import { obstaclesTo, quotaProblem } from '../../../lib/cli/setup/preflight.js';
import { isDeployed } from '../../../lib/cli/setup/survey.js';
import { DEFAULT_SETTINGS } from '../../../lib/common/settings.js';

const SERVER = 'https://ABC.gr7.eu-west-1.eks.amazonaws.com';
const app = (repoURL: string, namespace = 'argocd', controller = 'argocd') => ({
  namespace,
  controller,
  repoURLs: [repoURL],
});
const eks = (network = {}, authenticationMode = 'API') => ({
  name: 'prod',
  accessConfig: { authenticationMode },
  resourcesVpcConfig: {
    ...{ vpcId: 'vpc-1', clusterSecurityGroupId: 'sg-1', subnetIds: ['subnet-1'] },
    ...{ endpointPublicAccess: true, publicAccessCidrs: ['0.0.0.0/0'], ...network },
  },
});
const survey = (changes = {}) => ({
  ...{ region: 'eu-west-1', concurrency: 1000, hasFunctionUrls: true, hasAdmissionPolicies: true },
  ...{ cluster: { server: SERVER }, eks: eks(), argocds: [{ namespace: 'argocd', url: 'https://argocd.acme.test' }] },
  applications: [app('git@github.com:acme/fleet.git')],
  ...changes,
});

/** Each question is answered from `answers`, or else with its suggestion. */
async function chosen(changes = {}, answers = {}, given = {}) {
  const asked = {};
  const settings = await firstSettings(given, survey(changes), async ({ flag, suggestion }) => {
    asked[flag] = suggestion;
    return answers[flag] ?? suggestion ?? 'none';
  });
  return { settings: withoutNones(settings), asked };
}

describe('a stack that exists', () => {
  it.for([true, false, undefined])('stays as dry or as live as it is, where cdk.json has dryRun %s', (dryRun) => {
    expect(laterSettings({ dryRun }, survey({ isLive: false }))).toEqual({ dryRun: true });
    expect(laterSettings({ dryRun }, survey({ isLive: false }), true)).toEqual({ dryRun: true });
    expect(laterSettings({ dryRun }, survey({ isLive: true }), true)).toEqual({ dryRun: false });
  });

  it('is not turned back by a cdk.json from before it went live', () => {
    expect(() => laterSettings({ dryRun: true }, survey({ isLive: true }))).toThrow('pathgate setup --live');
    expect(laterSettings({}, survey({ isLive: true }))).toEqual({ dryRun: false });
  });
});

describe('the first settings', () => {
  it('need two answers on a usual cluster, and are a dry run whatever cdk.json says', async () => {
    expect(await chosen({}, {}, { dryRun: false })).toEqual({
      asked: { '--argocd-server': 'https://argocd.acme.test', '--alarm-email': undefined },
      settings: {
        ...{ dryRun: true, eksCluster: 'prod', argocdNamespace: 'argocd', namespaces: ['argocd'] },
        argocdServer: 'https://argocd.acme.test',
      },
    });
  });

  it('ask nothing that is given', async () => {
    const given = { argocdServer: 'none', alarmTopicArn: 'arn', githubServerUrl: 'https://git.acme.test' };
    const { asked, settings } = await chosen({ applications: [] }, {}, given);
    expect([asked, settings.argocdServer]).toEqual([{}, undefined]);
  });

  it("take the namespaces of one Argo CD's Applications, and not another's", async () => {
    const url = 'https://github.com/acme/fleet';
    const changes = {
      argocds: [{ namespace: 'blue' }, { namespace: 'green' }],
      applications: [app(url, 'shop', 'blue'), app(url, 'mail', 'green')],
    };
    const { settings } = await chosen(changes, { '--argocd-namespace': 'green' });
    expect(settings).toMatchObject({ argocdNamespace: 'green', namespaces: ['green', 'mail'] });
  });

  it('find the Argo CD that EKS manages by its Applications, and ask for no API', async () => {
    const applications = [app('https://github.com/acme/fleet', 'gitops', 'somewhere-else')];
    const { settings, asked } = await chosen({ argocds: [], applications });
    expect([settings.argocdNamespace, settings.namespaces, Object.keys(asked)]).toEqual([
      'gitops',
      ['gitops'],
      ['--alarm-email'],
    ]);
  });

  it.each([
    [['ssh://git@git.acme.test:2222/acme/fleet.git'], 'https://git.acme.test'],
    [['https://me:hunter2@git.acme.test:8443/acme/fleet'], 'https://git.acme.test:8443'],
    [['https://github.com/other/chart', 'git@git.acme.test:a/b', 'git@git.acme.test:a/c'], 'https://git.acme.test'],
    [['https://gitlab.com/a/b', 'ssh://git@ssh.github.com:443/a/b', 'git@github.com:a/c'], 'https://github.com'],
  ])('suggest for %j the GitHub %s', async (urls, server) => {
    expect((await chosen({ applications: urls.map((url) => app(url)) })).asked['--github-server-url']).toBe(server);
  });

  it("do not suggest the placeholder of Argo CD's chart", async () => {
    const { asked } = await chosen({ argocds: [{ namespace: 'argocd', url: 'https://argocd.example.com' }] });
    expect(asked).toHaveProperty('--argocd-server', undefined);
  });

  it('join the VPC of an endpoint that is public only to some addresses', async () => {
    const changes = { eks: eks({ publicAccessCidrs: ['192.0.2.0/24'], endpointPrivateAccess: true }) };
    const { settings } = await chosen(changes, { '--subnet-ids': 'subnet-2, subnet-3' });
    expect(settings).toMatchObject({
      vpcId: 'vpc-1',
      clusterSecurityGroupId: 'sg-1',
      subnetIds: ['subnet-2', 'subnet-3'],
    });
    expect(obstaclesTo(settings, survey(changes))).toEqual([]);
  });
});

it("asks for the App's owner only if there is a choice", async () => {
  const ask = async ({ suggestion }) => `asked, with ${suggestion}`;
  const ownerOf = (...names: string[]) =>
    ownerFor(DEFAULT_SETTINGS, survey({ applications: names.map((name) => app(`https://github.com/${name}`)) }), ask);
  expect(await Promise.all([ownerOf('acme/a', 'Acme/b'), ownerOf('other/a', 'acme/a', 'acme/b'), ownerOf()])).toEqual([
    'acme',
    'asked, with acme',
    'asked, with undefined',
  ]);
});

describe('before it deploys', () => {
  const prod = { eksCluster: 'prod' };
  const elsewhere = { region: 'us-east-1', eks: undefined };

  it.each([
    ['another region', {}, elsewhere, 'export AWS_REGION=eu-west-1'],
    ['a kubeconfig of another cluster', { eksCluster: 'staging' }, {}, 'aws eks update-kubeconfig --name staging'],
    ['a region with no function URLs', prod, { hasFunctionUrls: false }, '--webhook-endpoint api-gateway'],
    ['a password in an address', { argocdServer: 'https://me:hunter2@argocd.test' }, {}, '--argocd-server'],
    ['a name for an email address', { alarmEmail: 'on call' }, {}, '--alarm-email'],
    ['an old Kubernetes', prod, { hasAdmissionPolicies: false }, '1.30'],
    ['access entries that cannot be', prod, { eks: eks({}, 'CONFIG_MAP') }, 'authenticationMode=API_AND_CONFIG_MAP'],
    [
      'no endpoint for Lambda',
      prod,
      { eks: eks({ publicAccessCidrs: ['192.0.2.0/24'] }) },
      'endpointPrivateAccess=true',
    ],
    [
      'an endpoint that has become private',
      prod,
      { eks: eks({ endpointPublicAccess: false, endpointPrivateAccess: true }) },
      'vpc-1',
    ],
    ['a deployment under way', prod, { stack: { status: 'UPDATE_IN_PROGRESS' } }, 'wait'],
  ])('it refuses %s', (_, settings, changes, fix) => {
    expect(obstaclesTo(settings, survey(changes))).toMatchObject([{ fix: expect.stringContaining(fix) }]);
  });

  it("it takes another region's cluster, or another address of it, if the functions' kubeconfig is for that", () => {
    const found = survey({ ...elsewhere, cluster: { server: SERVER, caData: 'one' } });
    const codes = (stored) => obstaclesTo({}, found, stored).map(({ code }) => code);
    expect([
      codes({ server: 'https://10.0.0.1', caData: 'one' }),
      codes({ server: 'https://10.0.0.1', caData: 'two' }),
    ]).toEqual([[], ['other-cluster']]);
  });

  it('it leaves aws-auth to someone who has chosen that', () => {
    expect(obstaclesTo({ ...prod, eksAccessEntries: false }, survey({ eks: eks({}, 'CONFIG_MAP') }))).toEqual([]);
  });

  it("it holds Lambda's quota against the settings", () => {
    const isShort = (concurrency: number, settings = {}) => Boolean(quotaProblem(settings, survey({ concurrency })));
    expect([isShort(10), isShort(17), isShort(17, { pullRequests: true })]).toEqual([true, false, true]);
  });
});

it('takes a stack for deployed unless its creation failed', () => {
  const statuses = ['CREATE_COMPLETE', 'UPDATE_ROLLBACK_COMPLETE', 'ROLLBACK_COMPLETE', 'REVIEW_IN_PROGRESS'];
  expect(statuses.map((status) => isDeployed({ status, outputs: {} }))).toEqual([true, true, false, false]);
});
