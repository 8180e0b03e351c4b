import { type Command, Option } from 'commander';
import { addHelmOptions } from '../options/helm.js';
import { addSettingsOptions } from '../options/settings.js';
import type { AffectedOptions } from './run.js';

export function register(program: Command): void {
  const command = program
    .command('affected')
    .description('Show which Applications would move from one commit to another, and through which files')
    .argument('<base>', 'the commit that they are at; for a pull request, its merge base')
    .argument('<head>', 'the commit that they would move to')
    .option(
      '--apps <file|dir>',
      'Applications, ApplicationSets and rollouts as YAML or JSON; - is standard input (default: the cluster)',
    )
    .option('--repo <git dir>', 'the repository; one with no remote stands for every repository', '.')
    .option('--ref <name>', 'only Applications that follow this branch or tag')
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON')
    .addOption(new Option('--markdown', 'print them for a comment on a pull request').conflicts('json'));
  addSettingsOptions(addHelmOptions(command)).action(async (base: string, head: string, options: AffectedOptions) => {
    const { runAffected } = await import('./run.js');
    await runAffected(base, head, options);
  });
}
