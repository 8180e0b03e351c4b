import { type Command, Option } from 'commander';
import { collect } from '../enrolment/options.js';
import { durationArgument, reasonArgument } from '../options/incident.js';
import { addSettingsOptions } from '../options/settings.js';
import type { RollbackOptions } from './run.js';

export function register(program: Command): void {
  const command = program
    .command('rollback')
    .description('Hold an Application, and take it back to an earlier revision; needs only a kubeconfig')
    .argument('<app>', 'as name or namespace/name')
    .option('--to <commit>', "a SHA, which may be short if it is in Argo CD's history (default: the revision before)")
    .option('--reason <text>', "for the hold (default: the rollback's revisions)", reasonArgument)
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for Argo CD')
        .argParser(durationArgument)
        .default(300_000, '5m'),
    )
    .option('-y, --yes', 'write without asking')
    .option('--dry-run', 'show the plan and write nothing')
    .option('--json', 'print the outcome as JSON')
    .option('-n, --namespace <ns>', 'a namespace to look for it in; may be repeated (default: argocd)', collect);
  addSettingsOptions(command).action(async (name: string, options: RollbackOptions) => {
    const { runRollback } = await import('./run.js');
    await runRollback(name, options);
  });
}
