import type { Command } from 'commander';
import { addOperatorOptions, type OperatorOptions } from '../options/installation.js';

export function register(program: Command): void {
  const command = program
    .command('status')
    .description('Show where each Application stands, with what needs attention first')
    .option('--all', 'list every Application and every problem');
  addOperatorOptions(command).action(async (options: OperatorOptions & { all?: boolean }) => {
    const { runStatus } = await import('./run.js');
    await runStatus(options);
  });
}
