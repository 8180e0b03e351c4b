import { plural, printable } from '../common/text.js';
import { setPaused } from '../gate/guard/settings.js';
import { actsAtOnce, printResult, when, whoAmI, withGuard } from './installation.js';
import type { OperatorOptions } from './options.js';
import { cut, printBlocks } from './output/blocks.js';
import { printJson } from './output/terminal.js';

const LONGEST_REASON = 500;

export function runPause(options: OperatorOptions & { reason?: string }): Promise<void> {
  return withGuard(options, async (access, { name }) => {
    const reason = options.reason && cut(options.reason, LONGEST_REASON);
    const { changed } = await setPaused(access, { paused: true, reason, by: whoAmI() });
    if (options.json) return printJson({ paused: true, changed });
    printBlocks([
      printable(changed ? `Paused ${name}.` : `Already paused: ${name}.`),
      'pathgate writes nothing more, and the guard lets no change through. Syncs that Argo CD has begun will finish.',
      'Pushes are still recorded, and "pathgate resume" catches up with them.',
    ]);
  });
}

export function runResume(options: OperatorOptions): Promise<void> {
  return withGuard(options, async (access, installation) => {
    const { name, report } = installation;
    const { changed } = await setPaused(access, { paused: false, by: whoAmI() });
    if (!changed)
      return options.json ? printJson({ paused: false, changed }) : printBlocks([printable(`Not paused: ${name}.`)]);
    const waiting = (report?.findings?.waiting.length ?? 0) + (report?.findings?.omitted.waiting ?? 0);
    const owed = waiting > 0 ? `, including ${plural(waiting, 'Application')} that the last sweep found waiting` : '';
    const result = { paused: false, changed, waiting, atOnce: actsAtOnce(installation) };
    await printResult(installation, options, result, [
      `Resumed ${name}.`,
      `It catches up ${when(installation)}${owed}.`,
    ]);
  });
}
