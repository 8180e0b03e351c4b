import { type Command, Option } from 'commander';
import { InputError } from '../../core/errors.js';
import { type RbacSubject, rbacObjects } from '../../core/installation/rbac.js';
import { baseName, installationNameFault } from '../../core/installation/resource-names.js';
import type { Manifest } from '../../core/ports.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { printJson } from '../output/terminal.js';

export interface RbacOptions extends SettingsOptions {
  group?: string;
  user?: string;
  serviceAccount?: boolean;
  onCall?: boolean;
  json?: boolean;
}

function subjectOf({ group, user, serviceAccount }: RbacOptions, name: string): RbacSubject {
  if (serviceAccount) return { kind: 'ServiceAccount', name };
  return user ? { kind: 'User', name: user } : { kind: 'Group', name: group ?? name };
}

/** With a token that lasts, since nothing outside the cluster could renew a bound one. */
function serviceAccountObjects(name: string, namespace: string): Manifest[] {
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace }, automountServiceAccountToken: false },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'kubernetes.io/service-account-token',
      metadata: { name: `${name}-token`, namespace, annotations: { 'kubernetes.io/service-account.name': name } },
    },
  ];
}

export function rbacFor(options: RbacOptions): { objects: Manifest[]; subject: RbacSubject } {
  const { installation, namespaces, argocdNamespace, applicationSets } = settingsFrom(options);
  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`--installation ${fault}.`);
  const { onCall, group, user } = options;
  if (onCall && !group && !user) throw new InputError('--on-call needs --group or --user, to say who is on call.');
  const name = baseName(installation);
  const subject = subjectOf(options, name);
  const objects = [
    ...(options.serviceAccount ? serviceAccountObjects(name, argocdNamespace) : []),
    ...rbacObjects({ installation, namespaces, argocdNamespace, onCall, applicationSets, subject }),
  ];
  return { objects, subject };
}

export async function asYaml(objects: Manifest[]): Promise<string> {
  const { DEFAULT_SCHEMA, dump, Type } = await import('js-yaml');
  // Kubernetes reads YAML 1.1. js-yaml quotes its `no` and `on`, but not all of its numbers, such as `1_000`.
  const numberLike = new Type('!number-like', { kind: 'scalar', resolve: (text: string) => /^[-+.\d]/.test(text) });
  const style = {
    schema: DEFAULT_SCHEMA.extend({ implicit: [numberLike] }),
    noRefs: true,
    lineWidth: -1,
    quotingType: '"',
  } as const;
  return objects.map((object) => dump(object, style)).join('---\n');
}

/** Shared with `install`. */
export function addRbacOptions(command: Command): Command {
  return command
    .option('--installation <name>', 'names the objects and the default group (default: default)')
    .option('-n, --namespace <ns...>', 'namespaces of the Applications (default: argocd)')
    .option('--argocd-namespace <ns>', 'where Argo CD runs')
    .addOption(
      new Option('--group <name>', 'bind this group (default: pathgate-<installation>, as on EKS)').conflicts([
        'user',
        'serviceAccount',
      ]),
    )
    .addOption(new Option('--user <name>', 'bind this user').conflicts('serviceAccount'))
    .option('--service-account', 'add a ServiceAccount with a token, and bind that')
    .addOption(new Option('--application-sets', 'add what refreshing ApplicationSets needs').conflicts('onCall'));
}

export function register(program: Command): void {
  const command = program
    .command('rbac')
    .description('Print the least Kubernetes RBAC that pathgate needs, for `kubectl apply -f -`');
  addRbacOptions(command)
    .option('--on-call', 'the rights of people who run hold, unhold and rollback; with --group or --user')
    .option('--json', 'print a JSON List')
    .action(async (options: RbacOptions) => {
      const { objects: items } = rbacFor(options);
      if (options.json) printJson({ apiVersion: 'v1', kind: 'List', items });
      else process.stdout.write(await asYaml(items));
    });
}
