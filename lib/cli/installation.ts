// Finding the installation that a command is about. A kubeconfig is enough, since the Guard says where the table is.

import { userInfo } from 'node:os';
import { InputError, messageOf } from '../common/errors.js';
import type { Table } from '../common/ports.js';
import { printable, sentence } from '../common/text.js';
import type { ControlsAccess } from '../gate/controls.js';
import { type Guard, isSwept, listGuards, readGuard } from '../gate/guard/settings.js';
import { NOT_SWEPT } from '../gate/status/coverage.js';
import { noticesOf } from '../gate/status/notices.js';
import { type Installation, readOverview } from '../gate/status/overview.js';
import type { SweepReport } from '../gate/sweeping/report.js';
import { LAST_SWEEP, openStore } from '../gate/table/store.js';
import { type KubernetesCluster, kubernetesCluster } from '../hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../hosts/kubernetes/config.js';
import { type OperatorOptions, settingsFrom } from './options.js';
import { noticeLines, printBlocks } from './output/blocks.js';
import { printJson } from './output/terminal.js';

/** People ask most when something is down, so a cluster that is away is not waited for long. */
const PATIENCE_MS = 10_000;
const GIVE_STATE = 'For those, give --state the folder of "pathgate serve".';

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

type ClusterPart = Pick<Installation, 'cluster' | 'noCluster'>;

function reachCluster(): ClusterPart {
  try {
    return { cluster: kubernetesCluster(localKubeConfig(), { timeoutMs: PATIENCE_MS }) };
  } catch (error) {
    return { noCluster: messageOf(error) };
  }
}

/** `--state` and `--table` name the table. Otherwise the Guard says where it is, and it is opened only if `wantsTable`. */
export async function withInstallation(
  options: OperatorOptions,
  use: (installation: Installation) => Promise<void>,
  { wantsTable = true } = {},
): Promise<void> {
  const { state, table } = options;
  const known = { ...reachCluster(), settings: settingsFrom(options) };
  if (state !== undefined) {
    const { openStateFolder } = await import('../hosts/serve/disk-table.js');
    const folder = openStateFolder(state);
    return withTable({ ...known, name: `the installation at ${state}` }, folder)
      .then(use)
      .finally(folder.close);
  }
  if (table !== undefined)
    return use(await onAws({ ...known, name: `the installation with the table ${table}` }, table));
  const isNamed = Boolean(options.installation ?? process.env.PATHGATE_INSTALLATION?.trim());
  return use(await findByName(known, isNamed, wantsTable));
}

async function findByName(
  known: Omit<Installation, 'name'>,
  isNamed: boolean,
  wantsTable: boolean,
): Promise<Installation> {
  const { argocdNamespace, installation: given } = known.settings;
  const { guards, ...reached } = await guardsIn(known, argocdNamespace);
  const guard = !isNamed && guards.length === 1 ? guards[0] : guards.find(({ metadata }) => metadata.name === given);
  const installation = guard?.metadata.name ?? given;
  const name = `the installation "${installation}"`;
  const found = withReport({ ...reached, name, settings: { ...known.settings, installation } }, guard?.spec.lastSweep);
  const { report } = found;
  if (report && !(report.table && wantsTable)) {
    return { ...found, noTable: GIVE_STATE };
  }

  // A dry run, and an installation without the guard, leave no report in the cluster.
  try {
    return await onAws(found, report?.table);
  } catch (error) {
    if (guard) return { ...found, noTable: report ? messageOf(error) : `${GIVE_STATE} On AWS: ${messageOf(error)}` };
    const inCluster = reached.noCluster ?? noSuchGuard(guards, argocdNamespace);
    throw new InputError(
      `Cannot find ${name}.\nIn the cluster: ${inCluster}\nOn AWS: ${messageOf(error)}\nFor a "pathgate serve" without the guard, give --state.`,
    );
  }
}

async function guardsIn(
  { cluster, noCluster }: ClusterPart,
  namespace: string,
): Promise<ClusterPart & { guards: Guard[] }> {
  try {
    return { cluster, noCluster, guards: cluster ? await listGuards(cluster, namespace) : [] };
  } catch (error) {
    return { noCluster: messageOf(error), guards: [] };
  }
}

function noSuchGuard(guards: Guard[], namespace: string): string {
  return guards[0]
    ? `Give --installation one of: ${guards.map(({ metadata }) => metadata.name).join(', ')}.`
    : `It has no Guard in ${namespace}, or you may not list them. Run "pathgate install", or give --argocd-namespace.`;
}

async function onAws(found: Installation, table: string | undefined): Promise<Installation> {
  const { openTable } = await import('../hosts/aws/installation.js');
  return withTable(found, await openTable({ installation: found.settings.installation, table }));
}

async function withTable(found: Installation, table: Table): Promise<Installation> {
  const store = openStore(table);
  return withReport({ ...found, store }, (await store.sweeps.get(LAST_SWEEP)).value);
}

/** The newer report counts, since the table may have been emptied or restored. It has the installation's settings. */
function withReport(found: Installation, report: SweepReport | undefined): Installation {
  if (!report || report.at < (found.report?.at ?? 0)) return found;
  return { ...found, report, settings: { ...found.settings, ...report.scope, dryRun: report.dryRun } };
}

/** For a command about the pause or a rollout, which are kept in the cluster. */
export function withGuard(
  options: OperatorOptions,
  use: (access: ControlsAccess, installation: Installation) => Promise<void>,
): Promise<void> {
  async function withAccess(installation: Installation): Promise<void> {
    const { name, cluster, settings, report, noCluster } = installation;
    if (!cluster) throw new InputError(`This needs a kubeconfig. ${noCluster}`);
    const guard = await readGuard({ cluster, settings });
    // Another cluster may well have a Guard of the same name.
    if (!guard || (report?.guard && report.guard !== guard.metadata.uid)) {
      throw new InputError(
        `The kubeconfig does not reach the guard of ${name}. Check its cluster, that "pathgate install" has been run there, and that you have the rights of "pathgate install --on-call".`,
      );
    }
    if (!isSwept(guard)) throw new InputError(`${sentence(NOT_SWEPT.message)} ${sentence(NOT_SWEPT.fix)}`);
    return use({ cluster, settings, clock: Date }, withReport(installation, guard.spec.lastSweep));
  }
  return withInstallation(options, withAccess, { wantsTable: false });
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
