import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { EVERY_SETTING, fromContext } from '../../cdk/support.js';
import { ensureTool } from '../../rig/tools.js';

const CFN_LINT = { name: 'cfn-lint', packages: ['cfn-lint=1.47.1'] };

/** conda-forge's command `cfn-lint` imports a module that the package lacks, so its library is called. */
const PROGRAM = `
import json, sys
from cfnlint.api import lint
from cfnlint.helpers import REGIONS
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas

lacking = [region for region in REGIONS if "AWS::Lambda::Url" not in schemas.get_resource_types(region)]
def findings(template, where):
    matches = lint(json.dumps(template), regions=lacking if where == "no function URL" else [where])
    return [f"{match.rule.id} {'/'.join(map(str, match.path))}: {match.message}" for match in matches]
json.dump({name: findings(*case) for name, case in json.load(sys.stdin).items()}, sys.stdout)
`;

/** The CDK makes each function wait for its role's policies, and lists the role with them. */
const ROLE_NAMED_TWICE = /^W3005 Resources\/(\w+)Function\w+\/DependsOn\/\d+: '\1Role/;

const USUAL = 'us-east-1';
let findings: Record<string, string[]>;
const CLEAN = {
  'no settings': [{}, USUAL],
  'EKS, a VPC, a key and previews': [
    { ...EVERY_SETTING, webhookEndpoint: undefined, securityGroupIds: undefined },
    USUAL,
  ],
  'API Gateway, where there are no function URLs': [
    { webhookEndpoint: 'api-gateway', eksCluster: 'main' },
    'no function URL',
  ],
  'no webhook': [{ webhookEndpoint: 'none', alarmEmail: 'a@example.com' }, USUAL],
};

beforeAll(async () => {
  const bin = await ensureTool(CFN_LINT);
  const cases = Object.fromEntries(
    Object.entries(CLEAN).map(([name, [settings, where]]) => [name, [fromContext(settings), where]]),
  );
  const [plain] = cases['no settings'];
  const broken = structuredClone(plain);
  broken.Resources.PlanFunction74A84C0D.Properties.Timeout = 901;
  broken.Resources.PlanFunction74A84C0D.Properties.Environment.Variables.URL = plain.Outputs.WebhookUrl.Value;
  const input = JSON.stringify({ ...cases, broken: [broken, USUAL], Zurich: [plain, 'eu-central-2'] });
  const env = { AWS_EC2_METADATA_DISABLED: 'true', PYTHONWARNINGS: 'ignore' };
  findings = JSON.parse(execFileSync(join(bin, 'python'), ['-c', PROGRAM], { input, env, encoding: 'utf8' }));
});

it.each(Object.keys(CLEAN))('finds no error and no warning with %s', (name) => {
  expect(findings[name].filter((finding) => !ROLE_NAMED_TWICE.test(finding))).toEqual([]);
});

it('finds a value out of range, and the cycle if plan were given the URL', () => {
  expect(findings.broken).toEqual(
    expect.arrayContaining([expect.stringMatching(/^E\d+ .*Timeout: 901/), expect.stringMatching(/^E3004 .*Circular/)]),
  );
});

it('finds a function URL in a region that has none', () => {
  expect(findings.Zurich).toContainEqual(expect.stringMatching(/^E3006 .*AWS::Lambda::Url/));
});
