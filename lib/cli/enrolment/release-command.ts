import type { Command } from 'commander';
import { addFleetOptions, type FleetOptions } from './options.js';

export function register(program: Command): void {
  const command = program
    .command('release')
    .description('Give Applications their refs back and turn pathgate off for them; needs only a kubeconfig')
    .option('--all', 'every Application in the namespaces');
  addFleetOptions(command, 'names, --selector or --all').action(async (names: string[], options: FleetOptions) => {
    const { runRelease } = await import('./release.js');
    await runRelease(names, options);
  });
}
