import { type Command, InvalidArgumentError, Option } from 'commander';

export interface OperatorOptions {
  state?: string;
  installation?: string;
  table?: string;
  json?: boolean;
}

/** An unset shell variable must not send a command to the default installation. */
function notEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

/** Which installation a command is about, and how it answers. */
export function addOperatorOptions(command: Command): Command {
  return addInstallationOptions(command).option('--json', 'print JSON');
}

export function addInstallationOptions(command: Command): Command {
  const options = [
    new Option('--state <dir>', 'the state folder of "pathgate serve"').conflicts(['installation', 'table']),
    new Option('--installation <name>', 'a deployed installation (default: default)').conflicts('table'),
    new Option('--table <name>', "a deployed installation's DynamoDB table"),
  ];
  for (const option of options) command.addOption(option.argParser(notEmpty));
  return command;
}
