import { type Command, InvalidArgumentError } from 'commander';
import { addOperatorOptions, type OperatorOptions } from '../options/installation.js';

function count(text: string): number {
  if (/^[1-9]\d{0,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999.');
}

export function register(program: Command): void {
  const command = program
    .command('explain')
    .description('Say why an Application did or did not deploy, and show its recent decisions')
    .argument('<app>', 'name, or namespace/name')
    .option('--limit <n>', 'how many decisions to show', count, 5);
  addOperatorOptions(command).action(async (app: string, options: OperatorOptions & { limit: number }) => {
    const { runExplain } = await import('./run.js');
    await runExplain(app, options);
  });
}
