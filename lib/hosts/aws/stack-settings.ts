// The settings of the ready-made stack, as the CDK context that `setup` writes and the stack reads.

import { z } from 'zod';
import { InputError, messageOf } from '../../common/errors.js';
import { CONCURRENCY } from '../../common/limits.js';
import { DEFAULT_SETTINGS, SETTING_VARIABLES, type Settings, settingsToEnvironment } from '../../common/settings.js';
import { settingsFromEnvironment } from '../environment.js';

const PREFIX = 'pathgate:';

// Each value is typed JSON when it comes from cdk.json, and text when it comes from `-c`.
const text = z.union([z.string().trim().min(1, 'is empty'), z.number().transform(String)], 'must be text');
const number = text.pipe(z.coerce.number<string>('must be a number').positive('must be more than 0'));
const arn = z.string('must be an ARN').regex(/^arn:[\w-]+:\w+:[\w-]+:\d{12}:.+$/, 'must be an ARN');
// Someone may take these settings for a secret's value, which would then stand in the template.
const secret = text
  .refine(
    (id) => /^(?!gh[pousr]_|github_pat_|eyJ)[\w/+=.@:-]+$/.test(id),
    'must be the name or ARN of a secret, not its value',
  )
  .refine(
    (id) => !id.startsWith('arn:') || /^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:.+-\w{6}$/.test(id),
    'must be a whole ARN, with its last six characters',
  );
const flag = z.union([z.boolean(), z.stringbool()], 'must be true or false');
const list = z.union(
  [z.array(z.string()), z.string().transform((items) => items.split(',').map((item) => item.trim()))],
  'must be a list, or text with commas',
);

const ids = list.refine((items) => items.length > 0 && !items.includes(''), 'must list one or more ids');

const fields = {
  installation: text,
  eksCluster: text,
  eksAccessEntries: flag,
  kubeconfigSecret: secret,
  previewKubeconfigSecret: secret,
  argocdServer: text,
  argocdSecret: secret,
  argocdCaFile: text,
  githubAppId: text,
  githubSecret: secret,
  githubServerUrl: text,
  githubApiUrl: text,
  webhookEndpoint: text,
  webhookSecret: secret,
  defaultMode: text,
  defaultPaths: text,
  defaultOnDrift: text,
  argocdNamespace: text,
  namespaces: list,
  selector: text,
  ignore: list,
  dryRun: flag,
  commitStatus: flag,
  applicationSets: flag,
  pullRequests: flag,
  publicDiffs: flag,
  logRetentionDays: number,
  sweepIntervalMinutes: number,
  maxConcurrentWrites: number,
  receiveConcurrency: number,
  vpcId: text,
  subnetIds: ids,
  securityGroupIds: ids,
  clusterSecurityGroupId: text.refine((id) => /^sg-[0-9a-f]+$/.test(id), 'must be an id such as sg-0123abcd'),
  encryptionKeyArn: arn,
  functionLogRetentionDays: number,
  alarmTopicArn: arn,
  alarmEmail: text,
  longWaitMinutes: number,
  longHoldMinutes: number,
  retainData: flag,
};
const schema = z.object(fields).partial();

export type StackSettings = z.infer<typeof schema>;
type Name = keyof StackSettings;

export const CONTEXT_NAMES = Object.keys(fields) as Name[];

const NEEDS: [Name, Name][] = [
  ['eksAccessEntries', 'eksCluster'],
  ['argocdSecret', 'argocdServer'],
  ['argocdCaFile', 'argocdServer'],
  ['vpcId', 'subnetIds'],
  ['subnetIds', 'vpcId'],
  ['securityGroupIds', 'vpcId'],
  ['clusterSecurityGroupId', 'vpcId'],
];
const CONFLICTS: [Name, Name][] = [
  ['eksCluster', 'kubeconfigSecret'],
  ['eksCluster', 'previewKubeconfigSecret'],
  ['alarmTopicArn', 'alarmEmail'],
];

/** A setting that is overlooked could leave `dryRun` off, so an unknown or unprefixed key is an error. */
function keyFault(key: string): string[] {
  const name = key.startsWith(PREFIX) ? key.slice(PREFIX.length) : undefined;
  if (name === undefined) return Object.hasOwn(fields, key) ? [`${key} must be written ${PREFIX}${key}.`] : [];
  return Object.hasOwn(fields, name) ? [] : [`${key} is not a setting. The settings are: ${CONTEXT_NAMES.join(', ')}.`];
}

/** Reads the context keys that start with `pathgate:`. Throws one error that names every fault. */
export function readSettings(all: Record<string, unknown>): StackSettings {
  const given = (name: Name): boolean => all[PREFIX + name] !== undefined;
  const parsed = schema.safeParse(Object.fromEntries(CONTEXT_NAMES.map((name) => [name, all[PREFIX + name]])));
  const faults = [
    ...Object.keys(all).flatMap(keyFault),
    ...(parsed.error?.issues ?? []).map(({ path, message }) => `${PREFIX}${String(path[0])} ${message}.`),
    ...NEEDS.filter(([a, b]) => given(a) && !given(b)).map(([a, b]) => `${PREFIX}${a} needs ${PREFIX}${b}.`),
    ...CONFLICTS.filter((pair) => pair.every(given)).map(
      ([a, b]) => `${PREFIX}${a} conflicts with ${PREFIX}${b}. Keep one.`,
    ),
  ];
  if (parsed.success && faults.length === 0) return parsed.data;
  throw new InputError(['The CDK context has wrong settings:', ...faults].join('\n  '));
}

export function asContext(settings: StackSettings): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [PREFIX + name, value]));
}

/** The settings as the functions will read them. */
export function workerSettings(stack: StackSettings): Settings {
  const { argocdNamespace = DEFAULT_SETTINGS.argocdNamespace, namespaces = [argocdNamespace] } = stack;
  try {
    return settingsFromEnvironment(settingsToEnvironment({ ...stack, namespaces } as Partial<Settings>));
  } catch (error) {
    const named = (text: string, [name, variable]: string[]): string =>
      text.replaceAll(`${variable} `, `${PREFIX}${name} `);
    throw new InputError(Object.entries(SETTING_VARIABLES).reduce(named, messageOf(error)));
  }
}

/** How many invocations the functions have at once when every queue is busy. */
export function concurrencyNeeded({ maxConcurrentWrites = CONCURRENCY.writes, pullRequests }: StackSettings): number {
  const sweepAndReceive = 2;
  return sweepAndReceive + CONCURRENCY.plans + maxConcurrentWrites + (pullRequests ? CONCURRENCY.previews : 0);
}
