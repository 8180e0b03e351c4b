import type { Command } from 'commander';
import { addOperatorOptions, type OperatorOptions } from '../options/installation.js';

export function register(program: Command): void {
  const pause = program
    .command('pause')
    .description('The emergency stop: end all writes to the cluster, and go on recording pushes')
    .option('--reason <text>', 'shown by status and explain');
  addOperatorOptions(pause).action(async (options: OperatorOptions & { reason?: string }) => {
    const { runPause } = await import('./run.js');
    await runPause(options);
  });

  const resume = program.command('resume').description('End a pause, and catch up with what was pushed meanwhile');
  addOperatorOptions(resume).action(async (options: OperatorOptions) => {
    const { runResume } = await import('./run.js');
    await runResume(options);
  });
}
