import { Duration, Token } from 'aws-cdk-lib';
import { Port, SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { beforeAll, describe, expect, it } from 'vitest';
import { addPathgateStack } from '../../lib/cdk/stack.js';
import { InputError } from '../../lib/common/errors.js';
import { OUTPUTS } from '../../lib/common/names.js';
import { githubApiUrl, settingsFromEnvironment } from '../../lib/hosts/environment.js';
import { ClusterAccess, GitHubAccess, Pathgate } from '../../lib/index.js';
import { range } from '../hosts/support.js';
import { runPathgate } from '../rig/cli.js';
import { allows, functionsOf, resourcesOf } from '../rig/lambda-template.js';
import { CA, EVERY_SETTING, fromContext, newApp, ownStack, templateOf, validated } from './support.js';

describe('settings from context', () => {
  let template: unknown;
  let findings: string[];
  beforeAll(() => {
    ({ template, findings } = validated(EVERY_SETTING));
  });

  it('give a stack in which cdk-nag and template validation find nothing', () => {
    expect(findings).toEqual([]);
  });

  it('reach the functions as they were given', () => {
    const { Variables } = functionsOf(template).apply.Environment;
    expect(settingsFromEnvironment(Variables)).toEqual({
      installation: 'prod',
      defaultMode: 'refresh',
      defaultPaths: 'annotation',
      defaultOnDrift: 'hold',
      argocdNamespace: 'gitops',
      namespaces: ['gitops', 'team-a'],
      selector: 'tier in (web,api)',
      ignore: ['*.md', 'docs/'],
      githubServerUrl: 'https://github.example.com',
      dryRun: true,
      commitStatus: true,
      applicationSets: true,
      pullRequests: true,
      publicDiffs: true,
      logRetentionDays: 30,
    });
    expect(githubApiUrl(Variables)).toBe('https://api.github.example.com');
    expect(Variables).toMatchObject({ GITHUB_APP_ID: '1234', PATHGATE_GITHUB_SECRET_ID: EVERY_SETTING.githubSecret });
  });

  it('shape the plumbing', () => {
    const all = (type: string) => resourcesOf(template, `AWS::${type}`);
    expect(
      all('Lambda::EventSourceMapping')
        .slice(1)
        .map(({ ScalingConfig }) => ScalingConfig.MaximumConcurrency),
    ).toEqual([3, 2, 2]);
    expect(all('Events::Rule')[0].ScheduleExpression).toBe('rate(20 minutes)');
    expect(functionsOf(template)).toMatchObject({
      sweep: { Timeout: 900 },
      receive: { ReservedConcurrentExecutions: 20 },
    });
    expect(all('Logs::LogGroup')[0]).toMatchObject({ RetentionInDays: 14, DeletionPolicy: 'Delete' });
    expect([...all('SNS::Topic'), ...all('SecretsManager::Secret')]).toEqual([]);
    expect(all('CloudWatch::Alarm').find(({ MetricName }) => MetricName === 'OldestWaitSeconds')).toMatchObject({
      Threshold: 5400,
      Period: 2400,
      AlarmActions: [EVERY_SETTING.alarmTopicArn],
    });
  });

  it('give sweep, apply and preview an EKS access entry with a group, and no access policy', () => {
    const { sweep, apply, plan, preview } = functionsOf(template);
    const entries = resourcesOf(template, 'AWS::EKS::AccessEntry');
    expect(entries).toMatchObject(
      [sweep, apply, preview].map(({ Role }) => ({
        ClusterName: 'main',
        PrincipalArn: Role,
        KubernetesGroups: [Role === preview.Role ? 'pathgate-prod.preview' : 'pathgate-prod'],
      })),
    );
    expect(entries.flatMap(({ AccessPolicies = [] }) => AccessPolicies)).toEqual([]);
    const describes = ({ statements }) =>
      allows(statements, 'eks:DescribeCluster', 'arn:aws:eks:us-east-1:123456789012:cluster/main');
    expect([sweep, apply, plan].map(describes)).toEqual([true, true, false]);
  });

  it('let preview write only caches and its comments to the table, and read only the index besides', () => {
    const { statements } = functionsOf(template).preview;
    const table = 'arn:aws:dynamodb:us-east-1:123456789012:table/pathgate-prod';
    const partitions = ['preview', 'parsed', 'etag#a/b', 'index', 'part#1', 'set', 'cursor', 'cache', 'inferred'];
    const open = (action) => partitions.filter((one) => allows(statements, `dynamodb:${action}`, table, [one]));
    expect(['Query', 'PutItem', 'DeleteItem'].map(open)).toEqual([partitions.slice(0, 6), partitions.slice(0, 3), []]);
  });

  it("give preview a kubeconfig of its own, and never apply's", () => {
    const secretsOf = (settings) => {
      const { apply, preview } = functionsOf(fromContext({ pullRequests: true, ...settings }));
      const [own, applys] = [preview, apply].map((fn) => fn.Environment.Variables.PATHGATE_KUBECONFIG_SECRET_ID);
      const arn = (id) => `arn:aws:secretsmanager:us-east-1:123456789012:secret:${id}-AbCdEf`;
      return [own, applys].filter((id) => allows(preview.statements, 'secretsmanager:GetSecretValue', arn(id)));
    };
    expect(secretsOf({})).toEqual(['pathgate/default/preview-kubeconfig']);
    expect(secretsOf({ kubeconfigSecret: 'write', previewKubeconfigSecret: 'read' })).toEqual(['read']);
    expect(() => secretsOf({ kubeconfigSecret: 'one', previewKubeconfigSecret: 'one' })).toThrow('of their own');
  });

  it("keep receive out of the VPC, and the network rights from the others' code", () => {
    const { receive, ...workers } = functionsOf(template);
    expect(receive.VpcConfig).toBeUndefined();
    for (const { VpcConfig, statements, FunctionName } of Object.values(workers)) {
      expect(VpcConfig).toEqual({
        SubnetIds: EVERY_SETTING.subnetIds.split(','),
        SecurityGroupIds: [EVERY_SETTING.securityGroupIds],
      });
      const [allowed, denied] = statements.filter(({ Resource }) => Resource === '*');
      expect(denied).toMatchObject({ Effect: 'Deny', Action: allowed.Action });
      expect(denied.Condition.ArnEquals['lambda:SourceFunctionArn']).toMatch(new RegExp(`:function:${FunctionName}$`));
    }
  });

  it('give previews a queue and a function of their own, which can queue nothing but its own retries', () => {
    const { preview, receive } = functionsOf(template);
    const sendsTo = ({ statements }) =>
      statements
        .filter(({ Action }) => Action === 'sqs:SendMessage')
        .flatMap(({ Resource }) => Resource)
        .map((arn) => arn.split('prod-')[1])
        .sort();
    expect([preview, receive].map(sendsTo)).toEqual([
      ['previews-dead.fifo', 'waits'],
      ['previews.fifo', 'pushes.fifo'],
    ]);
    expect(resourcesOf(template, 'AWS::Lambda::EventSourceMapping').at(-1)).toMatchObject({
      FunctionName: preview.FunctionName,
      EventSourceArn: expect.stringMatching(/previews\.fifo$/),
    });
  });

  it("tell sweep of Argo CD's API, and let only apply and preview read its token", () => {
    const arn = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:team/argocd-token-a1B2c3';
    const those = (test) => Object.entries(functionsOf(template)).flatMap(([name, fn]) => (test(fn) ? name : []));
    const given = (name, value) => those(({ Environment }) => Environment.Variables[name] === value);
    expect(given('ARGOCD_SERVER', EVERY_SETTING.argocdServer)).toEqual(['sweep', 'apply', 'preview']);
    expect(given('PATHGATE_ARGOCD_SECRET_ID', EVERY_SETTING.argocdSecret)).toEqual(['sweep', 'apply', 'preview']);
    expect(given('PATHGATE_ARGOCD_CA', CA)).toEqual(['apply', 'preview']);
    expect(those((fn) => allows(fn.statements, 'secretsmanager:GetSecretValue', arn))).toEqual(['apply', 'preview']);
    expect(JSON.stringify(template)).not.toMatch(/\{\{resolve:|ARGOCD_AUTH_TOKEN/);
  });

  it('put a throttled, regional REST API before receive, which passes bytes and leaves the account alone', () => {
    const all = (type: string) => resourcesOf(template, `AWS::${type}`);
    expect(all('ApiGateway::RestApi')).toMatchObject([
      { BinaryMediaTypes: ['*/*'], EndpointConfiguration: { Types: ['REGIONAL'] } },
    ]);
    expect(all('ApiGateway::Method')).toMatchObject([
      { HttpMethod: 'POST', Integration: { Type: 'AWS_PROXY', Uri: expect.stringMatching(/receive\/invocations$/) } },
    ]);
    expect(all('ApiGateway::Stage')).toMatchObject([
      { MethodSettings: [{ HttpMethod: '*', ThrottlingRateLimit: 50, ThrottlingBurstLimit: 200 }] },
    ]);
    expect(all('Lambda::Permission').filter(({ FunctionName }) => FunctionName.endsWith('receive'))).toMatchObject([
      { Principal: 'apigateway.amazonaws.com', SourceArn: expect.stringMatching(/\/POST\/$/) },
    ]);
    expect([...all('ApiGateway::Account'), ...all('Lambda::Url')]).toEqual([]);
    const sweep = template.Resources[functionsOf(template).sweep.id];
    expect(sweep.Properties.Environment.Variables.PATHGATE_WEBHOOK_URL).toEqual(template.Outputs.WebhookUrl.Value);
  });

  it("let the functions into the cluster's security group, and output what a step by hand needs", () => {
    const { clusterSecurityGroupId, securityGroupIds, alarmTopicArn } = EVERY_SETTING;
    expect(resourcesOf(template, 'AWS::EC2::SecurityGroupIngress')).toMatchObject([
      { GroupId: clusterSecurityGroupId, SourceSecurityGroupId: securityGroupIds, FromPort: 443, ToPort: 443 },
    ]);
    const Resources = { ...template.Resources, Outputs: { Type: 'Outputs', Properties: template.Outputs } };
    const [{ id, ...outputs }] = resourcesOf({ Resources }, 'Outputs');
    expect(Object.keys(outputs).filter((name) => name !== 'Type')).toEqual(Object.values(OUTPUTS));
    expect(outputs).toMatchObject({
      SecurityGroupIds: { Value: securityGroupIds },
      AlarmTopicArn: { Value: alarmTopicArn },
      NextSteps: { Value: expect.stringMatching(/pathgate check --installation prod$/) },
    });
    expect(JSON.parse(outputs.ClusterRoles.Value)).toEqual(
      resourcesOf(template, 'AWS::EKS::AccessEntry').map(({ PrincipalArn, KubernetesGroups }) => ({
        rolearn: PrincipalArn,
        username: expect.stringMatching(/^pathgate-prod-\w+$/),
        groups: KubernetesGroups,
      })),
    );
  });

  it('reach the output InstallCommand, which runs as it is given', async () => {
    const command = template.Outputs.InstallCommand.Value;
    expect(command).toBe(
      'pathgate install --installation prod --argocd-namespace gitops --namespace gitops team-a --application-sets',
    );
    expect(await runPathgate([...command.split(' ').slice(1), '--export'])).toMatchObject({ status: 0, stderr: '' });
  });

  it.each([
    [{ dryrun: true }, 'pathgate:dryrun is not a setting'],
    [{ dryRun: 'maybe' }, 'pathgate:dryRun must be true or false'],
    [{ eksCluster: '' }, 'pathgate:eksCluster is empty'],
    [{ installation: 'Prod_1' }, 'pathgate:installation must be'],
    [{ sweepIntervalMinutes: 'soon' }, 'pathgate:sweepIntervalMinutes must be a number'],
    [{ vpcId: 'vpc-1' }, 'pathgate:vpcId needs pathgate:subnetIds'],
    [{ subnetIds: 'subnet-1' }, 'pathgate:subnetIds needs pathgate:vpcId'],
    [{ vpcId: 'vpc-1', subnetIds: '' }, 'pathgate:subnetIds must list'],
    [{ eksCluster: 'a', kubeconfigSecret: 'b' }, 'pathgate:eksCluster conflicts with pathgate:kubeconfigSecret'],
    [{ alarmTopicArn: 'on-call' }, 'pathgate:alarmTopicArn must be an ARN'],
    [{ functionLogRetentionDays: 45 }, 'pathgate:functionLogRetentionDays must be one of'],
    [{ githubSecret: 'ghp_0123456789' }, 'pathgate:githubSecret must be the name or ARN of a secret'],
    [
      { githubSecret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:key' },
      'pathgate:githubSecret must be a whole ARN',
    ],
    [{ defaultMode: 'pin' }, 'defaultMode must be guard, refresh or off. Leave it out for guard, and see CHANGELOG.md'],
    [{ webhookEndpoint: 'url' }, 'webhookEndpoint must be function-url, api-gateway or none'],
    [{ webhookEndpoint: 'none', pullRequests: true }, 'pullRequests needs a webhook, since the sweep does not'],
    [{ webhookEndpoint: 'none', webhookSecret: 'hook' }, 'webhookSecret has no use where webhookEndpoint is none'],
    [{ webhookEndpoint: 'none', receiveConcurrency: 5 }, 'receiveConcurrency has no use'],
    [{ clusterSecurityGroupId: 'sg-1' }, 'pathgate:clusterSecurityGroupId needs pathgate:vpcId'],
    [{ clusterSecurityGroupId: 'eks-cluster-sg' }, 'pathgate:clusterSecurityGroupId must be an id'],
    [{ defaultPaths: '.' }, 'defaultPaths must be annotation or auto'],
    [{ defaultOnDrift: 'merge' }, 'defaultOnDrift must be keep, revert or hold'],
    [{ argocdSecret: 'token' }, 'pathgate:argocdSecret needs pathgate:argocdServer'],
    [{ argocdCaFile: 'ca.pem' }, 'pathgate:argocdCaFile needs pathgate:argocdServer'],
    [{ argocdServer: 'cd', argocdSecret: 'eyJhbGci.eyJpc3Mi.c2ln' }, 'pathgate:argocdSecret must be the name or ARN'],
    [{ argocdServer: 'cd', argocdCaFile: 'missing.pem' }, 'pathgate:argocdCaFile cannot be read (ENOENT)'],
  ])('refuse %j', (settings, message) => {
    const synth = () => addPathgateStack(newApp(settings));
    expect(synth).toThrow(InputError);
    expect(synth).toThrow(message);
  });

  it('refuse a setting that lacks its prefix', () => {
    expect(() => addPathgateStack(newApp({}, { dryRun: true }))).toThrow('dryRun must be written pathgate:dryRun');
  });
});

describe('the construct', () => {
  it.each([
    [{ dryrun: true }, 'dryrun is not a prop'],
    [{ dryRun: 'false' }, 'dryRun must be true or false'],
    [
      { defaultMode: 'sync' },
      'defaultMode must be guard, refresh or off. Leave it out for guard, and see CHANGELOG.md',
    ],
    [{ installation: 'a'.repeat(41) }, 'installation must be'],
    [
      { cluster: ClusterAccess.eks('arn:aws:eks:us-east-1:123456789012:cluster/a') },
      "cluster needs the EKS cluster's name",
    ],
    [{ cluster: 'prod' }, 'cluster must come from ClusterAccess'],
    [{ github: GitHubAccess.app({}) }, 'github needs an appId'],
    [{ githubServerUrl: 'http://github.example.com' }, 'githubServerUrl must use https'],
    [{ githubApiUrl: 'https://github.example.com/api/v3' }, 'githubApiUrl needs githubServerUrl'],
    [{ argocd: 'cd.example.com' }, 'argocd must have server'],
    [{ argocd: { server: 'cd', insecure: true } }, 'argocd must have server, and may have token and ca'],
    [{ argocd: { server: 'http://cd.example.com' } }, 'argocd has a server that must use https'],
    [{ argocd: { server: 'cd', token: 'eyJhbGci' } }, 'argocd needs a secret as its token'],
    [{ argocd: { server: 'cd', ca: 'ca.pem' } }, 'argocd needs certificates in PEM'],
    [{ namespaces: [] }, 'namespaces must list'],
    [{ namespaces: ['team-*'] }, 'namespaces must list'],
    [{ selector: 'a in (' }, 'selector is not a label selector'],
    [{ ignore: '*.md' }, 'ignore must be a list'],
    [{ sweepInterval: Duration.seconds(90) }, 'sweepInterval must be whole minutes'],
    [{ sweepInterval: 5 }, 'sweepInterval must be a Duration'],
    [{ maxConcurrentWrites: 1 }, 'maxConcurrentWrites must be a whole number from 4'],
    [{ vpcSubnets: {} }, 'vpcSubnets needs vpc'],
    [{ maxConcurrentWrites: 0, logRetentionDays: 0 }, /maxConcurrentWrites must[\s\S]*logRetentionDays must/],
  ])('refuses %j', (props, message) => {
    expect(() => ownStack(() => props)).toThrow(message);
  });

  it.each([
    ['a private key', `${CA}\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----`, 'no private key'],
    ['a damaged certificate', CA.replace(/\n.*\n/, '\n'), 'needs certificates in PEM'],
    ['more than a function can hold', CA.repeat(6), "Give only the root certificate of Argo CD's authority"],
  ])('refuses a ca with %s', (_, ca, message) => {
    expect(() => ownStack(() => ({ argocd: { server: 'cd', ca } }))).toThrow(message);
  });

  it("names a secret for Argo CD's token, and opens the way to its port", () => {
    const { stack } = ownStack((scope) => ({ vpc: new Vpc(scope, 'Vpc'), argocd: { server: 'cd.example.com:8443' } }));
    const template = templateOf(stack);
    expect(functionsOf(template).apply.Environment.Variables.PATHGATE_ARGOCD_SECRET_ID).toBe('pathgate/default/argocd');
    expect(JSON.stringify(template.Outputs)).toContain('pathgate/default/argocd');
    const [group] = resourcesOf(template, 'AWS::EC2::SecurityGroup');
    expect(group.SecurityGroupEgress.map(({ ToPort }) => ToPort)).toEqual([443, 6443, 8443]);
  });

  it('has receive and a URL among its members, and with no webhook says why it has not', () => {
    const open = ownStack(() => ({})).pathgate;
    expect(Object.keys(open.functions).sort()).toEqual(['apply', 'plan', 'receive', 'sweep']);
    expect([open.webhookUrl, open.functions.receive.functionArn].every(Token.isUnresolved)).toBe(true);
    const closed = ownStack(() => ({ webhookEndpoint: 'none', pullRequests: false })).pathgate;
    expect(Object.values(closed.functions)).toHaveLength(3);
    expect(() => closed.webhookUrl).toThrow('no webhookUrl where webhookEndpoint is none');
    expect(() => closed.functions.receive).toThrow('no functions.receive where');
  });

  it('names both of two props that conflict', () => {
    expect(() => ownStack((stack) => ({ alarmTopic: new Topic(stack, 'T'), alarmEmail: 'a@example.com' }))).toThrow(
      'alarmEmail conflicts with alarmTopic',
    );
  });

  it('refuses a second installation of the same name in a stack', () => {
    const { stack } = ownStack(() => ({}));
    expect(() => new Pathgate(stack, 'Second')).toThrow('installation "default" is already used by Own/Gate');
  });

  it('gives two installations in one stack no name in common', () => {
    const { stack } = ownStack(() => ({ installation: 'a' }));
    new Pathgate(stack, 'Second', { installation: 'b', cluster: ClusterAccess.eks('b', { accessEntries: false }) });
    const resources = Object.values(templateOf(stack).Resources);
    const own = [
      'Name',
      'QueueName',
      'TableName',
      'LogGroupName',
      'AlarmName',
      'TopicName',
      'DashboardName',
      'FunctionName',
    ];
    const names = resources.flatMap(({ Type, Properties }) =>
      own.filter((key) => typeof Properties[key] === 'string').map((key) => `${Type} ${Properties[key]}`),
    );
    expect(names.length).toBeGreaterThan(50);
    expect(new Set(names).size).toBe(names.length);
    expect(resources.map(({ Type }) => Type)).not.toContain('AWS::EKS::AccessEntry');
  });

  it("serves Argo CD's namespace unless told otherwise", () => {
    const { stack } = ownStack(() => ({ argocdNamespace: 'gitops' }));
    expect(functionsOf(templateOf(stack)).sweep.Environment.Variables.PATHGATE_NAMESPACES).toBe('gitops');
  });

  it("uses a user's key, secrets and VPC, and can be let into a cluster's security group", () => {
    const { stack, pathgate } = ownStack((scope) => ({
      vpc: new Vpc(scope, 'Vpc'),
      encryptionKey: new Key(scope, 'Key'),
      alarmEmail: 'a@example.com',
      github: GitHubAccess.token(new Secret(scope, 'Token', { encryptionKey: new Key(scope, 'TokenKey') })),
    }));
    SecurityGroup.fromSecurityGroupId(stack, 'Cluster', 'sg-0123456789abcdef0').connections.allowFrom(
      pathgate,
      Port.HTTPS,
    );
    const template = templateOf(stack);
    const all = (type: string) => resourcesOf(template, `AWS::${type}`);
    const [key, tokenKey] = all('KMS::Key');

    const keys = [
      ...[...all('SQS::Queue'), ...all('SNS::Topic')].map(({ KmsMasterKeyId }) => KmsMasterKeyId),
      ...[...all('Logs::LogGroup'), all('SecretsManager::Secret')[1]].map(({ KmsKeyId }) => KmsKeyId),
      all('DynamoDB::Table')[0].SSESpecification.KMSMasterKeyId,
    ];
    expect(new Set(keys)).toEqual(new Set([key.id]));
    expect(key.KeyPolicy.Statement.map(({ Principal }) => Principal.Service)).toEqual(
      expect.arrayContaining(['logs.us-east-1.amazonaws.com', 'cloudwatch.amazonaws.com']),
    );
    const decrypts = ({ statements }) => statements.some(({ Resource }) => Resource === tokenKey.id);
    expect(Object.values(functionsOf(template)).map(decrypts)).toEqual([false, false, true, true]);
    expect(all('SNS::Subscription')).toMatchObject([{ Protocol: 'email', Endpoint: 'a@example.com' }]);
    const [group] = all('EC2::SecurityGroup');
    expect(group.SecurityGroupEgress.map(({ ToPort }) => ToPort)).toEqual([443, 6443]);
    expect(all('EC2::SecurityGroupIngress')).toMatchObject([{ SourceSecurityGroupId: group.id, ToPort: 443 }]);
  });
});

const teams = (count: number) => range(count).map((index) => `team-${index}-production`);

describe("Lambda's 4 KB of environment", () => {
  it.each([
    ['200 namespaces', { namespaces: teams(200) }, /PATHGATE_NAMESPACES takes \d+\. List fewer namespaces/],
    [
      'patterns of few characters and many bytes',
      { ignore: range(100).map((n) => `設計資料と議事録の控え${n}`) },
      /Shorten ignore/,
    ],
    ['a long selector', { selector: `team in (${teams(200)})` }, /Shorten selector/],
    ['settings that each fit alone', { namespaces: teams(100), ignore: teams(90) }, /Lambda allows 4096/],
  ])('is exceeded by %s, which is an error at synth', (_, settings, message) => {
    const synth = () => addPathgateStack(newApp(settings));
    expect(synth).toThrow(InputError);
    expect(synth).toThrow(message);
  });

  it('counts what the deployment fills in, and refuses little that would fit', () => {
    const withBytes = (more: number) => ({ ...EVERY_SETTING, selector: `team${' '.repeat(more + 1)}in (a)` });
    const bytesOf = (settings: object) => {
      const functions = functionsOf(fromContext(settings), {
        sqsEndpoint: 'https://sqs.us-east-1.amazonaws.com',
        'AWS::IAM::Role': (id) => ({ Arn: `arn:aws-us-gov:iam::123456789012:role/${id.padEnd(64, 'X')}` }),
      });
      return Math.max(...Object.values(functions).map((fn) => JSON.stringify(fn.Environment.Variables).length));
    };
    const room = 4096 - bytesOf(withBytes(0));
    expect(() => addPathgateStack(newApp(withBytes(room + 1)))).toThrow(/Lambda allows 4096/);
    // The region is not known, so each of six URLs is given five bytes more.
    expect(bytesOf(withBytes(room - 30))).toBe(4096 - 30);
  });
});
