import { type Command, Option } from 'commander';
import { InputError } from '../../core/errors.js';
import { type RbacSubject, rbacObjects } from '../../core/installation/rbac.js';
import { baseName, installationNameFault } from '../../core/installation/resource-names.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { printJson } from '../output/terminal.js';

interface Options extends SettingsOptions {
  group?: string;
  user?: string;
  serviceAccount?: boolean;
  onCall?: boolean;
  json?: boolean;
}

function subjectOf({ group, user, serviceAccount }: Options, name: string): RbacSubject {
  if (serviceAccount) return { kind: 'ServiceAccount', name };
  return user ? { kind: 'User', name: user } : { kind: 'Group', name: group ?? name };
}

/** With a token that lasts, since nothing outside the cluster could renew a bound one. */
function serviceAccountObjects(name: string, namespace: string): object[] {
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

async function printRbac(options: Options): Promise<void> {
  const { installation, namespaces, argocdNamespace, applicationSets } = settingsFrom(options);
  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`--installation ${fault}.`);
  const { onCall, group, user } = options;
  if (onCall && !group && !user) throw new InputError('--on-call needs --group or --user, to say who is on call.');
  const name = baseName(installation);
  const items = [
    ...(options.serviceAccount ? serviceAccountObjects(name, argocdNamespace) : []),
    ...rbacObjects({
      installation,
      namespaces,
      argocdNamespace,
      onCall,
      applicationSets,
      subject: subjectOf(options, name),
    }),
  ];
  if (options.json) return printJson({ apiVersion: 'v1', kind: 'List', items });
  const { DEFAULT_SCHEMA, dump, Type } = await import('js-yaml');
  // Kubernetes reads YAML 1.1. js-yaml quotes its `no` and `on`, but not all of its numbers, such as `1_000`.
  const numberLike = new Type('!number-like', { kind: 'scalar', resolve: (text: string) => /^[-+.\d]/.test(text) });
  const style = { schema: DEFAULT_SCHEMA.extend({ implicit: [numberLike] }), noRefs: true, quotingType: '"' } as const;
  process.stdout.write(items.map((item) => dump(item, style)).join('---\n'));
}

export function register(program: Command): void {
  program
    .command('rbac')
    .description('Print the least Kubernetes RBAC that pathgate needs, for `kubectl apply -f -`')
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
    .addOption(new Option('--application-sets', 'add what refreshing ApplicationSets needs').conflicts('onCall'))
    .option('--on-call', 'the rights of people who run hold, unhold and rollback; with --group or --user')
    .option('--json', 'print a JSON List')
    .action(printRbac);
}
