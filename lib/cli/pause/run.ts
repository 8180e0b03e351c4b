import { messageOf } from '../../core/errors.js';
import { plural } from '../../core/util/plural.js';
import { openDecision } from '../../gate/cache.js';
import { updateGuard, withPause } from '../../gate/guard.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { readPause } from '../../pipeline/store/store.js';
import { setPaused, unfinishedMessages } from '../../services/controls.js';
import { guardAccess, type Opened, wake, withInstallation } from '../connect/installation.js';
import { whoAmI } from '../connect/user.js';
import type { OperatorOptions } from '../options/installation.js';
import { cut, printBlocks } from '../output/blocks.js';
import { printResult, when } from '../output/control-result.js';
import { printable, printJson } from '../output/terminal.js';

const LONGEST_REASON = 500;

/** The guard enforces the pause, also while pathgate is down. Each sweep tells it too, so a kubeconfig is not needed. */
async function tellGuard(opened: Opened, otherwise: string): Promise<void> {
  try {
    const access = await guardAccess(opened);
    if (access) await updateGuard(access, async (spec) => withPause(spec, await readPause(opened.store)));
  } catch (error) {
    process.stderr.write(`pathgate: warning: the guard was not told. ${otherwise}. ${printable(messageOf(error))}\n`);
  }
}

export function runPause(options: OperatorOptions & { reason?: string }): Promise<void> {
  return withInstallation(options, async (opened) => {
    const { store, name } = opened;
    const changed = !(await readPause(store)).paused;
    const note = { reason: options.reason && cut(options.reason, LONGEST_REASON), by: whoAmI() };
    // A second pause keeps the first one's time and reason, unless it brings a reason of its own.
    if (changed || note.reason) await setPaused(store, true, Date.now(), note);
    await tellGuard(opened, 'Until a sweep does, Argo CD can still deploy by selfHeal, or if pathgate is down');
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
    const caches = valuesOf(await store.appCaches.all()).filter(openDecision);
    const waiting = records.filter(({ target }) => !target.end).length + caches.length;
    await setPaused(store, false, Date.now(), { by: whoAmI() });
    await tellGuard(opened, 'It refuses auto-syncs until the next sweep');
    const atOnce = await wake(opened, async (chain) => unfinishedMessages(records, caches, chain));
    const owed = waiting > 0 ? [`Catching up with ${plural(waiting, 'Application')} ${when(atOnce)}.`] : [];
    await printResult(opened, options, { paused: false, changed, waiting, atOnce }, [`Resumed ${name}.`, ...owed]);
  });
}
