import { plural } from '../../core/util/plural.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { readPause } from '../../pipeline/store/store.js';
import { setPaused } from '../../services/controls.js';
import { wake, withInstallation } from '../connect/installation.js';
import { whoAmI } from '../connect/user.js';
import type { OperatorOptions } from '../options/installation.js';
import { cut, printBlocks } from '../output/blocks.js';
import { printResult, when } from '../output/control-result.js';
import { printable, printJson } from '../output/terminal.js';

const LONGEST_REASON = 500;

export function runPause(options: OperatorOptions & { reason?: string }): Promise<void> {
  return withInstallation(options, async ({ store, name }) => {
    const changed = !(await readPause(store)).paused;
    const note = { reason: options.reason && cut(options.reason, LONGEST_REASON), by: whoAmI() };
    // A second pause keeps the first one's time and reason, unless it brings a reason of its own.
    if (changed || note.reason) await setPaused(store, true, Date.now(), note);
    if (options.json) return printJson({ paused: true, changed });
    printBlocks([
      printable(changed ? `Paused ${name}.` : `Already paused: ${name}.`),
      'pathgate writes nothing more to the cluster. Syncs that Argo CD has begun will finish.',
      'Pushes are still recorded, and "pathgate resume" catches up with them.',
    ]);
  });
}

export function runResume(options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const { store, name } = opened;
    const { paused: changed } = await readPause(store);
    if (!changed) {
      return options.json ? printJson({ paused: false, changed }) : printBlocks([printable(`Not paused: ${name}.`)]);
    }
    const records = valuesOf(await store.records.all());
    const waiting = records.filter(({ target }) => !target.end).length;
    await setPaused(store, false, Date.now(), { by: whoAmI() });
    const atOnce = await wake(opened, async () => records);
    const owed = waiting > 0 ? [`Catching up with ${plural(waiting, 'Application')} ${when(atOnce)}.`] : [];
    await printResult(opened, options, { paused: false, changed, waiting, atOnce }, [`Resumed ${name}.`, ...owed]);
  });
}
