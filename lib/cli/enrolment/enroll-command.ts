import { type Command, Option } from 'commander';
import { MODES, PATH_CHOICES } from '../../core/settings.js';
import type { EnrollOptions } from './enroll.js';
import { addFleetOptions } from './options.js';

export function register(program: Command): void {
  const mode = new Option('--mode <mode>', 'default: pin, or sync for an owned Application; sync ends selfHeal');
  const command = program
    .command('enroll')
    .description('Put Applications under pathgate, once doctor finds no error in them')
    .addOption(mode.choices(MODES.filter((choice) => choice !== 'off' && choice !== 'guard')))
    .addOption(
      new Option('--paths <paths>', 'auto watches what each Application reads (default: leave as it is)').choices(
        PATH_CHOICES,
      ),
    )
    .option('--repo <git dir>', 'a checkout to read files from (default: GitHub, if GITHUB_TOKEN is set)')
    .option('--unchecked', 'also enrol Applications whose files could not be checked');
  addFleetOptions(command, 'names or --selector').action(async (names: string[], options: EnrollOptions) => {
    const { runEnroll } = await import('./enroll.js');
    await runEnroll(names, options);
  });
}
