import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Stack, Validations } from 'aws-cdk-lib';
import { CfnQueue } from 'aws-cdk-lib/aws-sqs';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, it } from 'vitest';
import { addPathgateStack } from '../../lib/cdk/stack.js';
import { EVERY_SETTING, newApp } from './support.js';

/** What cdk-nag and the CDK's own template validation report, warnings included. */
function validate(settings: object, change = (_: Stack) => {}) {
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
  return { findings, stack };
}

describe('cdk-nag and template validation', () => {
  const { vpcId, subnetIds } = EVERY_SETTING;

  it.each([
    ['no settings', {}],
    ['every setting', EVERY_SETTING],
    ['its own security group and an email', { vpcId, subnetIds, alarmEmail: 'a@example.com' }],
  ])('find nothing with %s', (_, settings) => {
    expect(validate(settings).findings).toEqual([]);
  });

  it('both find a faulty queue', () => {
    const { findings } = validate({}, (stack) => {
      new CfnQueue(stack, 'Faulty').addPropertyOverride('VisibilityTimeout', 99_999);
    });
    expect(findings).toEqual(
      expect.arrayContaining([expect.stringMatching(/AwsSolutions-SQS/), expect.stringMatching(/[EF]\d{4}/)]),
    );
  });

  it('are silenced for three rules only, each with its reason', () => {
    const { stack } = validate({ vpcId, subnetIds });
    const silenced = stack.node
      .findAll()
      .flatMap(({ node }) => node.metadata)
      .filter(({ type }) => type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY)
      .flatMap(({ data }) => Object.entries(data));
    expect(Object.fromEntries(silenced)).toEqual({
      'Annotation::AwsSolutions-L1': expect.stringContaining('long-term release'),
      'Annotation::AwsSolutions-SMG4': expect.stringContaining('entered in GitHub'),
      'Annotation::AwsSolutions-IAM5[Resource::*]': expect.stringContaining('to join a VPC'),
    });
  });
});
