import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const ACCOUNT = '123456789012';
export const REGION = 'us-east-1';

export const run = promisify(execFile);

/** Does nothing if dist/ is up to date, as it is after `npm ci` and under `npm test`. */
export async function ensureBuilt() {
  await run(process.execPath, [join(ROOT, 'scripts/build.js')]);
}

/** An environment in which AWS's tools find no real account, and call only `endpoint`. */
export function offlineAws(home: string, endpoint: string): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    HOME: home,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: REGION,
    AWS_DEFAULT_REGION: REGION,
    AWS_ENDPOINT_URL: endpoint,
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
  };
}

/** The feature flags in cdk.json, and these settings under their prefix. */
export function contextWith(settings: Record<string, unknown>) {
  const { context } = JSON.parse(readFileSync(join(ROOT, 'cdk.json'), 'utf8'));
  const prefixed = Object.entries(settings).map(([name, value]) => [`pathgate:${name}`, value]);
  return { ...context, ...Object.fromEntries(prefixed) };
}

/** Runs the built CDK app as the CDK's command does. The caller removes `outdir`. */
export async function synthesise(settings: Record<string, unknown>, root = ROOT) {
  await ensureBuilt();
  const outdir = mkdtempSync(join(tmpdir(), 'pathgate-cdk-'));
  const context = contextWith(settings);
  await run(process.execPath, [join(root, 'dist/bin/app.js')], {
    env: { CDK_OUTDIR: outdir, CDK_CONTEXT_JSON: JSON.stringify(context) },
  });
  const file = join(outdir, `pathgate-${settings.installation ?? 'default'}.template.json`);
  return { outdir, template: JSON.parse(readFileSync(file, 'utf8')) };
}

/**
 * Gives a function that replaces references by what CloudFormation would give, or else by the resource's logical id.
 * A deployment adds the attributes of more types, and puts its own addresses in the place of AWS's.
 */
export function resolverOf(template, { sqsEndpoint = '', localise = (text: string) => text, ...deployed } = {}) {
  const where = `${REGION}:${ACCOUNT}`;
  const pseudo = {
    'AWS::Partition': 'aws',
    'AWS::Region': REGION,
    'AWS::AccountId': ACCOUNT,
    'AWS::URLSuffix': 'amazonaws.com',
  };

  function attribute(id: string, name: string): string {
    const { Type, Properties: given } = template.Resources[id];
    const known = {
      'AWS::SQS::Queue': () => ({
        Ref: `${sqsEndpoint}/${ACCOUNT}/${given.QueueName}`,
        Arn: `arn:aws:sqs:${where}:${given.QueueName}`,
        QueueName: given.QueueName,
      }),
      'AWS::DynamoDB::Table': () => ({
        Ref: given.TableName,
        Arn: `arn:aws:dynamodb:${where}:table/${given.TableName}`,
      }),
      'AWS::Lambda::Function': () => ({
        Ref: given.FunctionName,
        Arn: `arn:aws:lambda:${where}:function:${given.FunctionName}`,
      }),
      'AWS::Logs::LogGroup': () => ({
        Ref: given.LogGroupName,
        Arn: `arn:aws:logs:${where}:log-group:${given.LogGroupName}:*`,
      }),
      ...deployed,
    };
    return known[Type]?.(id, given)[name] ?? id;
  }

  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return pseudo[value.Ref] ?? attribute(value.Ref, 'Ref');
    if (value['Fn::GetAtt']) return attribute(value['Fn::GetAtt'][0], value['Fn::GetAtt'][1]);
    if (value['Fn::Join']) return localise(resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]));
    if (typeof value['Fn::Sub'] === 'string')
      return value['Fn::Sub'].replace(
        /\$\{(.+?)(?:\.(.+?))?\}/g,
        (_, id, name = 'Ref') => pseudo[id] ?? attribute(id, name),
      );
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, resolve(inner)]));
  }
  return resolve;
}

/** The template's resources of one type, with their references resolved. */
export function resourcesOf(template, type: string, deployed = {}) {
  const resolve = resolverOf(template, deployed);
  return Object.entries(template.Resources)
    .filter(([, resource]) => resource.Type === type)
    .map(([id, { Properties, ...rest }]) => ({ id, ...rest, ...resolve(Properties) }));
}

/** The functions by their short names, each with the statements of its role. */
export function functionsOf(template, deployed = {}) {
  const policies = resourcesOf(template, 'AWS::IAM::Policy', deployed);
  return Object.fromEntries(
    resourcesOf(template, 'AWS::Lambda::Function', deployed).map((fn) => {
      const statements = policies
        .filter(({ Roles }) => Roles.includes(fn.Role.split('/').at(-1)))
        .flatMap((policy) => policy.PolicyDocument.Statement);
      return [fn.FunctionName.split('-').at(-1), { ...fn, statements }];
    }),
  );
}

/** IAM's rule for identity policies. Only a condition on the table's `partitions` is evaluated: any other can only deny. */
export function allows(statements, action: string, resource: string, partitions?: string[]): boolean {
  const fits = (patterns: string | string[], text: string) =>
    [patterns].flat().some((pattern) => {
      const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, '\\$&');
      return new RegExp(`^${escaped.replaceAll('?', '.').replaceAll('*', '.*')}$`).test(text);
    });
  const relevant = statements.filter(({ Action, Resource }) => fits(Action, action) && fits(Resource, resource));
  const holds = ({ Condition }) => {
    const allowed = Condition?.['ForAllValues:StringLike']?.['dynamodb:LeadingKeys'];
    return !Condition || Boolean(allowed && partitions?.every((partition) => fits(allowed, partition)));
  };
  return relevant.some(holds) && relevant.every(({ Effect }) => Effect === 'Allow');
}
