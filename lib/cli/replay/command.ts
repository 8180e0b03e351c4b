import { type Command, InvalidArgumentError } from 'commander';
import { addHelmOptions } from '../options/helm.js';
import { addInstallationOptions } from '../options/installation.js';
import { addSettingsOptions } from '../options/settings.js';
import type { ReplayOptions } from './run.js';

export function register(program: Command): void {
  const command = program
    .command('replay')
    .description('Run recorded deliveries through the pipeline, and show what each does to each Application')
    .argument('<event.json...>', "payloads, deliveries saved from GitHub's API, Lambda URL events, or folders of them")
    .option('--apps <file|dir>', 'Applications, ApplicationSets and rollouts as YAML or JSON (default: the cluster)')
    .option('--repo <git dir>', "the events' repository (default: GitHub with a token, else the payloads' file lists)")
    .option('--apply', "write to the cluster, going by the ref's present head; --apps then only chooses Applications")
    .option('--wait <seconds>', 'with --apply, how long to follow the decisions of each event', seconds, 30)
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON');
  addInstallationOptions(command).addHelpText(
    'after',
    '\nWith --apply, the pause of the installation that you name holds.',
  );
  addSettingsOptions(addHelmOptions(command)).action(async (paths: string[], options: ReplayOptions) => {
    const { runReplay } = await import('./run.js');
    await runReplay(paths, options);
  });
}

function seconds(text: string): number {
  if (!/^\d{1,5}$/.test(text)) throw new InvalidArgumentError('Give a whole number of seconds.');
  return Number(text);
}
