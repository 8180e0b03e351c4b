import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, beforeAll } from 'vitest';
import { addPathgateStack } from '../../lib/cdk/stack.js';
import { Pathgate, type PathgateProps } from '../../lib/index.js';
import { contextWith, ensureBuilt } from '../rig/lambda-template.js';

// A process's first synthesis takes many seconds, so these tests are in few files.

const scratch = mkdtempSync(join(tmpdir(), 'pathgate-cdk-'));
beforeAll(ensureBuilt);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

export function newApp(settings = {}, context = {}) {
  return new App({ outdir: mkdtempSync(join(scratch, 'out-')), context: { ...contextWith(settings), ...context } });
}

export function templateOf(stack: Stack) {
  return App.of(stack)?.synth().getStackByName(stack.stackName).template;
}

/** The template of the stack behind cdk.json. */
export function fromContext(settings = {}) {
  return templateOf(addPathgateStack(newApp(settings)));
}

/** The stack with what cdk-nag and the CDK's own template validation report, warnings included. */
export function validated(settings: object, change = (_: Stack) => {}) {
  const app = newApp(settings);
  const stack = addPathgateStack(app);
  change(stack);
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  try {
    app.synth();
  } catch (error) {
    if (error.name !== 'ValidationFailed') throw error;
  }
  const { pluginReports } = JSON.parse(readFileSync(join(app.outdir, 'validation-report.json'), 'utf8'));
  const findings = pluginReports.flatMap(({ violations }) => violations.map(({ ruleName }) => ruleName));
  const template = JSON.parse(readFileSync(join(app.outdir, stack.templateFile), 'utf8'));
  return { findings, stack, template };
}

/** A user's own stack with the construct in it. */
export function ownStack(propsIn: (stack: Stack) => PathgateProps) {
  const stack = new Stack(newApp(), 'Own');
  return { stack, pathgate: new Pathgate(stack, 'Gate', propsIn(stack)) };
}

export const CA = rootCertificates[0];
const caFile = join(scratch, 'ca.pem');
writeFileSync(caFile, CA);

export const EVERY_SETTING = {
  installation: 'prod',
  eksCluster: 'main',
  eksAccessEntries: 'true',
  argocdServer: 'argocd.example.com/cd',
  argocdSecret: 'team/argocd-token',
  argocdCaFile: caFile,
  githubAppId: 1234,
  githubSecret: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:app-key-AbCdEf',
  githubServerUrl: 'https://github.example.com',
  githubApiUrl: 'https://api.github.example.com',
  webhookEndpoint: 'api-gateway',
  webhookSecret: 'team/hook-secret',
  defaultMode: 'refresh',
  defaultPaths: 'annotation',
  defaultOnDrift: 'hold',
  argocdNamespace: 'gitops',
  namespaces: 'gitops, team-a',
  selector: 'tier in (web,api)',
  ignore: ['*.md', 'docs/'],
  dryRun: 'true',
  commitStatus: true,
  applicationSets: true,
  pullRequests: 'true',
  publicDiffs: 'true',
  logRetentionDays: '30',
  sweepIntervalMinutes: '20',
  maxConcurrentWrites: 5,
  receiveConcurrency: 20,
  vpcId: 'vpc-0123456789abcdef0',
  subnetIds: 'subnet-0123456789abcdef0,subnet-0123456789abcdef1',
  securityGroupIds: 'sg-0123456789abcdef0',
  clusterSecurityGroupId: 'sg-0fedcba9876543210',
  encryptionKeyArn: 'arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab',
  functionLogRetentionDays: 14,
  alarmTopicArn: 'arn:aws:sns:us-east-1:123456789012:on-call',
  longWaitMinutes: 90,
  longHoldMinutes: 240,
  retainData: 'false',
};
