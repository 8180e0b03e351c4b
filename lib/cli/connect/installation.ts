import { randomUUID } from 'node:crypto';
import { messageOf } from '../../core/errors.js';
import type { AppRecord } from '../../core/record/schema.js';
import { DEFAULT_SETTINGS } from '../../core/settings.js';
import { type Outbox, outboxOf } from '../../pipeline/outbox.js';
import { recorderOf } from '../../pipeline/recorder.js';
import { openStore, type Store } from '../../pipeline/store/store.js';
import { queueUnfinished } from '../../services/controls.js';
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
export async function wake({ outbox, isLocal }: Opened, read: () => Promise<AppRecord[]>): Promise<boolean> {
  if (!outbox) return isLocal;
  try {
    await queueUnfinished(outbox, await read(), `operator-${randomUUID()}`);
    return true;
  } catch (error) {
    process.stderr.write(`pathgate: could not queue what is unfinished: ${printable(messageOf(error))}\n`);
    return false;
  }
}
