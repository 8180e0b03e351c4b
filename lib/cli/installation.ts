// Finding the installation that a command is about. A kubeconfig is enough, since the Guard says where the table is.

import { userInfo } from 'node:os';
import { InputError, messageOf } from '../common/errors.js';
import type { Cluster, Table } from '../common/ports.js';
import { printable, sentence } from '../common/text.js';
import type { ControlsAccess } from '../gate/controls.js';
import { type Guard, isSwept, listGuards, readGuard } from '../gate/guard/settings.js';
import { NOT_SWEPT } from '../gate/status/coverage.js';
import { noticesOf } from '../gate/status/notices.js';
import { type Installation, readOverview, settingsOf } from '../gate/status/overview.js';
import { LAST_SWEEP, openStore } from '../gate/table/store.js';
import { type KubernetesCluster, kubernetesCluster } from '../hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../hosts/kubernetes/config.js';
import { type OperatorOptions, settingsFrom } from './options.js';
import { noticeLines, printBlocks } from './output/blocks.js';
import { printJson } from './output/terminal.js';

/** People ask most when something is down, so a cluster that is away is not waited for long. */
const PATIENCE_MS = 10_000;

export function localCluster(): KubernetesCluster {
  return kubernetesCluster(localKubeConfig());
}

export function whoAmI(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

/** With `needsTable` false, the table is opened only if nothing else says where the Guard is. */
export async function withInstallation(
  options: OperatorOptions,
  use: (installation: Installation) => Promise<void>,
  needsTable = true,
): Promise<void> {
  const given = settingsFrom(options);
  let cluster: Cluster | undefined;
  let noCluster: string | undefined;
  let guard: Guard | undefined;
  const isNamed = Boolean(options.installation ?? process.env.PATHGATE_INSTALLATION?.trim());
  try {
    cluster = kubernetesCluster(localKubeConfig(), { timeoutMs: PATIENCE_MS });
    const guards = (options.state ?? options.table) ? [] : await listGuards(cluster, given.argocdNamespace);
    guard = guards.find(({ metadata }) => metadata.name === given.installation || (!isNamed && guards.length === 1));
  } catch (error) {
    [cluster, noCluster] = [undefined, messageOf(error)];
  }

  const useTable = async (name: string, table: Table): Promise<void> => {
    const store = openStore(table);
    const report = (await store.sweeps.get(LAST_SWEEP)).value;
    return use({ name, settings: settingsOf(report, given), report, store, cluster, noCluster });
  };
  if (options.state !== undefined) {
    const { openStateFolder } = await import('../hosts/serve/disk-table.js');
    const table = openStateFolder(options.state);
    return useTable(`the installation at ${options.state}`, table).finally(table.close);
  }

  const installation = guard?.metadata.name ?? given.installation;
  const name = options.table
    ? `the installation with the table ${options.table}`
    : `the installation "${installation}"`;
  const report = guard?.spec.lastSweep;
  let noTable = 'For those, give --state the folder of "pathgate serve".';
  if (!report || (report.table && needsTable)) {
    const { openTable } = await import('../hosts/aws/installation.js');
    const table = await openTable({ installation, table: options.table ?? report?.table }).catch((error: unknown) => {
      if (options.table) throw error;
      noTable = messageOf(error);
    });
    if (table) return useTable(name, table);
  }
  if (guard) return use({ name, settings: settingsOf(report, { ...given, installation }), report, cluster, noTable });
  const inCluster =
    noCluster ??
    `It has no such Guard in ${given.argocdNamespace}, or you may not list them. Run "pathgate install", or give --argocd-namespace.`;
  throw new InputError(
    `Cannot find ${name}.\nIn the cluster: ${inCluster}\nOn AWS: ${noTable}\nFor a "pathgate serve" without the guard, give --state.`,
  );
}

/** For a command that changes the pause or a rollout, which are kept in the cluster. */
export function withGuard(
  options: OperatorOptions,
  use: (access: ControlsAccess, installation: Installation) => Promise<void>,
): Promise<void> {
  const steer = async (installation: Installation): Promise<void> => {
    const { cluster, settings, report, noCluster } = installation;
    if (!cluster) throw new InputError(`This needs a kubeconfig. ${noCluster}`);
    const guard = await readGuard({ cluster, settings });
    if (!guard || (report?.guard && report.guard !== guard.metadata.uid)) {
      throw new InputError(
        `The kubeconfig does not reach the guard of ${installation.name}. Check its cluster, that "pathgate install" has been run there, and that you have the rights of "pathgate install --on-call".`,
      );
    }
    if (!isSwept(guard)) throw new InputError(`${sentence(NOT_SWEPT.message)} ${sentence(NOT_SWEPT.fix)}`);
    return use({ cluster, settings, clock: Date }, installation);
  };
  return withInstallation(options, steer, false);
}

/** With the notices, since nothing goes on in an installation that is paused or not running. */
export async function printResult(
  installation: Installation,
  { json }: OperatorOptions,
  result: object,
  lines: string[],
): Promise<void> {
  const notices = noticesOf(await readOverview(installation, Date.now()), installation.report?.unguarded);
  if (json) printJson({ ...result, notices });
  else printBlocks(lines.map(printable), noticeLines(notices));
}

/** `serve` watches the Guard, and on AWS nothing runs between sweeps. */
export function actsAtOnce({ report }: Installation): boolean {
  return report?.table === undefined;
}

export function when(installation: Installation): string {
  return actsAtOnce(installation) ? 'now' : 'at the next sweep';
}
