import type { Command } from 'commander';
import { addHelmOptions } from '../options/helm.js';
import { addSettingsOptions } from '../options/settings.js';
import type { DoctorOptions } from './run.js';

export function register(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check that each Application watches what it reads, and that its mode can work')
    .option(
      '--apps <file|dir>',
      'Applications, ApplicationSets and rollouts as YAML or JSON; - is standard input (default: the cluster)',
    )
    .option('--repo <git dir>', 'a checkout to read files from (default: GitHub, if GITHUB_TOKEN is set)')
    .option('--all', 'show every finding, however many there are, and the waived ones')
    .option('--json', 'print the findings as JSON');
  addSettingsOptions(addHelmOptions(command)).action(async (options: DoctorOptions) => {
    const { runDoctor } = await import('./run.js');
    await runDoctor(options);
  });
}
