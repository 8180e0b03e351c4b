import { randomUUID } from 'node:crypto';
import { InputError, messageOf } from '../../core/errors.js';
import { type Chain, type Message, startChain } from '../../core/messages.js';
import { DEFAULT_SETTINGS } from '../../core/settings.js';
import type { GuardAccess } from '../../gate/guard.js';
import type { ProgressAccess } from '../../gate/progress.js';
import { type Outbox, outboxOf } from '../../pipeline/outbox.js';
import { recorderOf } from '../../pipeline/recorder.js';
import { HEARTBEAT_ID, openStore, type Store } from '../../pipeline/store/store.js';
import type { OperatorOptions } from '../options/installation.js';
import { printable } from '../output/terminal.js';

export interface Opened {
  /** For people: `the installation "default"`. */
  name: string;
  store: Store;
  outbox?: Outbox;
  /** `serve` watches its table, so it needs no message. */
  isLocal: boolean;
}

export async function withInstallation(
  options: OperatorOptions,
  use: (opened: Opened) => Promise<void>,
): Promise<void> {
  if (options.state !== undefined) {
    const { openDiskTable } = await import('../../adapters/embedded/disk-table.js');
    const table = openDiskTable(options.state, { mustExist: true });
    return use({ name: `the installation at ${options.state}`, store: openStore(table), isLocal: true }).finally(() =>
      table.close(),
    );
  }
  const { openInstallation } = await import('../../adapters/aws/installation.js');
  const installation = options.installation ?? (process.env.PATHGATE_INSTALLATION || DEFAULT_SETTINGS.installation);
  const name = options.table
    ? `the installation with the table ${options.table}`
    : `the installation "${installation}"`;
  const { table, queues } = await openInstallation({ installation, table: options.table });
  return use({ name, store: openStore(table), outbox: queues && outboxOf(queues, recorderOf([])), isLocal: false });
}

/** Whether the pipeline takes these up at once. If not the next sweep does, so a failure here is only a warning. */
export async function wake(
  { outbox, isLocal }: Opened,
  messages: (chain: Chain) => Promise<Message[]>,
): Promise<boolean> {
  if (!outbox) return isLocal;
  try {
    await outbox.send(await messages(startChain(`operator-${randomUUID()}`)));
    return true;
  } catch (error) {
    process.stderr.write(`pathgate: could not queue what is unfinished: ${printable(messageOf(error))}\n`);
    return false;
  }
}

/** The kubeconfig's cluster, once it has shown itself to be the installation's. Undefined if that has no guard. */
export async function guardAccess({ store }: Opened): Promise<(GuardAccess & ProgressAccess) | undefined> {
  const heartbeat = (await store.heartbeat.get(HEARTBEAT_ID)).value;
  if (!heartbeat?.guard) return undefined;
  const [{ impatientCluster }, { readGuard }] = await Promise.all([
    import('./cluster.js'),
    import('../../gate/guard.js'),
  ]);
  const access = { cluster: impatientCluster(), settings: { ...DEFAULT_SETTINGS, ...heartbeat.scope } };
  if ((await readGuard(access))?.metadata.uid === heartbeat.guard) return access;
  throw new InputError(
    'The kubeconfig does not reach the guard of this installation. Check its cluster, and that you have the rights that "pathgate rbac --on-call" prints.',
  );
}
