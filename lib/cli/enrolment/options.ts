import type { Command } from 'commander';
import { addSettingsOptions, type SettingsOptions } from '../options/settings.js';

export interface FleetOptions extends SettingsOptions {
  all?: boolean;
  yes?: boolean;
  json?: boolean;
}

/** What `enroll` and `release` share. */
export function addFleetOptions(command: Command, ways: string): Command {
  command.option('-y, --yes', 'write without asking').option('--dry-run', 'show the plan and write nothing');
  return addChoiceOptions(command, ways);
}

/** `ways` names the ways of choosing Applications, of which exactly one is needed. */
export function addChoiceOptions(command: Command, ways: string): Command {
  command
    .argument('[names...]', 'Applications, as name or namespace/name')
    .option('--json', 'print the outcome as JSON')
    // Repeated rather than variadic, which would swallow the names after it.
    .option('-n, --namespace <ns>', 'a namespace of the Applications; may be repeated (default: argocd)', collect)
    .hook('preAction', () => {
      const { selector, all } = command.opts<FleetOptions>();
      const given = [command.args.length > 0, selector?.trim(), all].filter(Boolean);
      if (given.length !== 1) command.error(`error: choose Applications in one way: ${ways}`, { exitCode: 2 });
    });
  return addSettingsOptions(command);
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
