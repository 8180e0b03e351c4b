import { administration } from '../../adapters/kubernetes/administration.js';
import { kubernetesCluster } from '../../adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../adapters/kubernetes/config.js';
import { InputError } from '../../core/errors.js';
import type { Manifest } from '../../core/ports.js';
import { firstFew } from '../../core/util/first-few.js';
import { plural } from '../../core/util/plural.js';
import { printable } from '../../core/util/printable.js';
import { install } from '../../gate/install.js';
import { customResourceDefinitions, guardObjects } from '../../gate/manifests.js';
import { planRemoval, uninstall } from '../../gate/uninstall.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { confirm, paint } from '../output/terminal.js';
import { asYaml, type RbacOptions, rbacFor } from '../rbac/command.js';

const NAMES_SHOWN = 5;
const EXPORT_HEADER = `# From "pathgate install --export". Export it again after each upgrade.
# The Guard needs its CustomResourceDefinition, so the first "kubectl apply" has to be run twice.
`;

const say = (line: string): void => void process.stdout.write(`${line}\n`);

function nameOf({ kind, metadata: { namespace, name } }: Manifest): string {
  return printable(`${kind} ${namespace ? `${namespace}/` : ''}${name}`);
}

export async function runInstall(options: RbacOptions & { export?: boolean }): Promise<void> {
  const settings = settingsFrom(options);
  const { objects: rbac, subject } = rbacFor(options);
  if (options.export) {
    process.stdout.write(
      EXPORT_HEADER + (await asYaml([...rbac, ...customResourceDefinitions(), ...guardObjects(settings)])),
    );
    return;
  }
  const cluster = administration(localKubeConfig());
  say(printable(`Installing in the cluster at ${cluster.server}:`));
  await install(cluster, settings, rbac, (object) => say(`  ${nameOf(object)}`));
  say(`${paint.green('The guard is in force:')} the API server has refused a dry run.`);
  say(
    printable(
      `It protects each Application from pathgate's first sweep on. The RBAC is for the ${subject.kind} ${subject.name}.`,
    ),
  );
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
      `These are pinned, and would never move again: ${firstFew(pinned, NAMES_SHOWN)}. Run "pathgate release --all" first.`,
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
  const warning = `Argo CD may then sync whatever differs from Git${known}. That reverts manual changes and rollbacks, and deploys what was held.`;
  say(paint.yellow(printable(warning)));
  if (!options.yes && !(await confirm('Remove?'))) {
    say('Nothing was removed.');
    process.exitCode = 1;
    return;
  }
  await uninstall(admin, cluster, removal);
  say("Removed. Argo CD carries on alone. Stop pathgate, and point GitHub's webhook at Argo CD if you want one.");
}
