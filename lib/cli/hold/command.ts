import type { Command } from 'commander';
import { addChoiceOptions } from '../enrolment/options.js';
import { durationArgument, reasonArgument } from '../options/incident.js';
import type { HoldOptions } from './hold.js';
import type { UnholdOptions } from './unhold.js';

const WAYS = 'names, --selector or --all';
const ALL = 'every Application that is in the namespaces now';

export function register(program: Command): void {
  const hold = program
    .command('hold')
    .description('Deploy no change to these Applications until unhold; needs only a kubeconfig')
    .requiredOption('--reason <text>', 'shown by status, by explain and in Argo CD', reasonArgument)
    .option('--for <duration>', 'end the hold after this long, such as 90s or 2h', durationArgument)
    .option('--all', ALL);
  addChoiceOptions(hold, WAYS).action(async (names: string[], options: HoldOptions) => {
    const { runHold } = await import('./hold.js');
    await runHold(names, options);
  });

  const unhold = program
    .command('unhold')
    .description('End a hold or a wait for drift, and deliver the newest change; needs only a kubeconfig')
    .option('--all', ALL);
  addChoiceOptions(unhold, WAYS).action(async (names: string[], options: UnholdOptions) => {
    const { runUnhold } = await import('./unhold.js');
    await runUnhold(names, options);
  });
}
