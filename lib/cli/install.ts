// `pathgate install` and `pathgate uninstall`.

import type { KubeConfig } from '@kubernetes/client-node';
import { ARGOCD_ACCOUNT } from '../argocd/account.js';
import { applicationsIn, appName } from '../argocd/application.js';
import { InputError } from '../common/errors.js';
import { baseName, installationNameFault, previewName, secretName } from '../common/names.js';
import type { Cluster, Manifest } from '../common/ports.js';
import type { Settings } from '../common/settings.js';
import { firstFew, plural, printable } from '../common/text.js';
import { grantRights, install } from '../gate/guard/install.js';
import { customResourceDefinitions, guardObjects, type RbacSubject, rbacObjects } from '../gate/guard/manifests.js';
import { planRemoval, uninstall } from '../gate/guard/uninstall.js';
import { editsForOwner } from '../gate/migrate/modes.js';
import { administration } from '../hosts/kubernetes/administration.js';
import { kubernetesCluster } from '../hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../hosts/kubernetes/config.js';
import { type SettingsOptions, settingsFrom } from './options.js';
import { fixLine } from './output/blocks.js';
import { confirm, paint, say } from './output/terminal.js';
import { asYaml } from './output/yaml.js';

const NAMES_SHOWN = 5;
const IN_FORCE = `${paint.green('The guard is in force:')} the API server has refused a dry run.`;
const EXPORT_HEADER = `# From "pathgate install --export". Export it again after each upgrade.
# The Guard needs its CustomResourceDefinition, so the first "kubectl apply" has to be run twice.
`;

function nameOf({ kind, metadata: { namespace, name } }: Manifest): string {
  return printable(`${kind} ${namespace ? `${namespace}/` : ''}${name}`);
}

export interface InstallOptions extends SettingsOptions {
  group?: string;
  user?: string;
  serviceAccount?: boolean;
  onCall?: boolean;
  export?: boolean;
}

export async function runInstall(options: InstallOptions): Promise<void> {
  const settings = settingsFrom(options);
  const { objects: rbac, subject } = rbacFor(settings, options);
  if (options.export) {
    const guard = [...customResourceDefinitions(), ...guardObjects(settings)];
    process.stdout.write(options.onCall ? asYaml(rbac) : EXPORT_HEADER + asYaml([...rbac, ...guard]));
    return;
  }
  const config = localKubeConfig();
  const cluster = administration(config);
  say(printable(`Installing in the cluster at ${cluster.server}:`));
  const applied = (object: Manifest): void => say(`  ${nameOf(object)}`);
  if (options.onCall) {
    await grantRights(cluster, settings, rbac, applied);
    return say(printable(`The ${subject.kind} ${subject.name} may hold, roll back, pause and steer rollouts.`));
  }
  await install(cluster, settings, rbac, applied);
  say(IN_FORCE);
  say(
    printable(
      `It protects each Application from pathgate's first sweep on. The RBAC is for the ${subject.kind} ${subject.name}.`,
    ),
  );
  await listOwnersEdits(kubernetesCluster(config), settings);
  for (const line of ['', ...connectionSteps(settings)]) say(line);
}

/** For `setup`, which connects Argo CD's API itself. */
export async function installGuard(config: KubeConfig, settings: Settings, serviceAccount: boolean): Promise<void> {
  await install(administration(config), settings, rbacFor(settings, { serviceAccount }).objects, () => undefined);
  say(`  ${IN_FORCE}`);
  await listOwnersEdits(kubernetesCluster(config), settings);
}

/** Shown and not applied, since these ConfigMaps usually come from Git or Helm. */
export function connectionSteps({ argocdNamespace, installation }: Settings): string[] {
  const { name, config, rbac } = ARGOCD_ACCOUNT;
  const patch = (configMap: string, data: Record<string, string>): string =>
    `  kubectl -n ${argocdNamespace} patch configmap ${configMap} --type merge -p '${JSON.stringify({ data })}'`;
  return [
    "To keep hand edits through a deployment, pathgate needs a read-only account in Argo CD's API:",
    patch('argocd-cm', config),
    patch('argocd-rbac-cm', rbac),
    `  argocd account generate-token --account ${name}`,
    'If Git or Helm manages those ConfigMaps, add the two keys there.',
    `Give serve ARGOCD_SERVER and ARGOCD_AUTH_TOKEN. On AWS, set pathgate:argocdServer and store the token as ${secretName(installation, 'argocd')}.`,
  ];
}

/** For Applications that release 0d87c60 served in a mode that is gone. */
async function listOwnersEdits(cluster: Cluster, { namespaces }: Settings): Promise<void> {
  const lines: string[] = [];
  for await (const app of applicationsIn(cluster, namespaces)) {
    for (const edit of editsForOwner(app)) {
      lines.push(`${paint.bold(printable(appName(app)))}: ${printable(edit.message)}`, `  ${fixLine(edit)}`);
    }
  }
  if (!lines[0]) return;
  const when =
    'Make each only once "pathgate status" shows that the new pathgate has swept, or Argo CD will revert drift:';
  for (const line of ['', paint.yellow(`These need an edit by their owners. ${when}`), ...lines]) say(line);
}

export interface UninstallOptions extends SettingsOptions {
  yes?: boolean;
}

export async function runUninstall(options: UninstallOptions): Promise<void> {
  const settings = settingsFrom(options);
  const config = localKubeConfig();
  const [admin, cluster] = [administration(config), kubernetesCluster(config)];
  const removal = await planRemoval(admin, cluster, settings);
  const { rights, noted, objects, outOfSync, pinned } = removal;
  if (pinned[0]) {
    throw new InputError(
      `An earlier release has pinned these, and they would never move again: ${firstFew(pinned, NAMES_SHOWN)}. Let pathgate give their refs back first; "pathgate status" says what that waits for.`,
    );
  }
  if (rights.length + noted.length + objects.length === 0) {
    say(printable(`The cluster at ${admin.server} has nothing of the installation "${settings.installation}".`));
    return;
  }
  say(printable(`Remove from the cluster at ${admin.server}:`));
  for (const object of [...rights, ...objects]) say(`  ${nameOf(object)}`);
  if (noted[0]) say(`  pathgate's notes on ${plural(noted.length, 'Application')}`);
  const known = outOfSync[0] ? `, such as ${firstFew(outOfSync, NAMES_SHOWN)}` : '';
  const warning = `Argo CD may then sync whatever differs from Git${known}. That reverts hand edits and rollbacks, and deploys what was held.`;
  say(paint.yellow(printable(warning)));
  if (!options.yes && !(await confirm('Remove?'))) {
    say('Nothing was removed.');
    process.exitCode = 1;
    return;
  }
  await uninstall(admin, cluster, removal);
  say("Removed. Argo CD carries on alone. Stop pathgate, and point GitHub's webhook at Argo CD if you want one.");
}

function subjectOf({ group, user, serviceAccount }: InstallOptions, name: string): RbacSubject {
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

function rbacFor(settings: Settings, options: InstallOptions): { objects: Manifest[]; subject: RbacSubject } {
  const { installation, namespaces, argocdNamespace, applicationSets } = settings;
  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`--installation ${fault}.`);
  const { onCall, group, user, serviceAccount } = options;
  if (onCall && !group && !user) throw new InputError('--on-call needs --group or --user, to say who is on call.');
  const objectsFor = (subject: RbacSubject, preview?: true): Manifest[] => [
    ...(serviceAccount ? serviceAccountObjects(subject.name, argocdNamespace) : []),
    ...rbacObjects({ installation, namespaces, argocdNamespace, onCall, preview, applicationSets, subject }),
  ];
  const subject = subjectOf(options, baseName(installation));
  const forPreviews = onCall ? [] : objectsFor(subjectOf({ serviceAccount }, previewName(installation)), true);
  return { objects: [...objectsFor(subject), ...forPreviews], subject };
}
