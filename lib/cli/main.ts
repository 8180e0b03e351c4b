import { existsSync, readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { InputError, LimitError, messageOf, NotFoundError, RejectedError, UnavailableError } from '../common/errors.js';
import { printable } from '../common/text.js';
import { COMMANDS } from './commands.js';

const EXPECTED_ERRORS = [InputError, LimitError, NotFoundError, RejectedError, UnavailableError];

/** Runs the command line and sets the exit status: 0 done, 1 failed or found problems, 2 wrong call. */
export async function main(args: string[]): Promise<void> {
  // A reader that has seen enough, such as `head`, is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 1));

  const program = new Command('pathgate')
    .description('A gate between GitHub and Argo CD: a push moves only the Applications that it touches.')
    .version(version())
    .configureOutput({ outputError: (text, write) => write(printableLines(text)) })
    .showHelpAfterError('Run it with --help for the options.')
    .exitOverride();
  for (const register of COMMANDS) register(program);

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      return;
    }
    process.stderr.write(`pathgate: ${printableLines(wordingOf(error))}\n`);
    process.exitCode = 1;
  }
}

function wordingOf(error: unknown): string {
  if (process.env.PATHGATE_DEBUG && error instanceof Error && error.stack) return error.stack;
  if (EXPECTED_ERRORS.some((kind) => error instanceof kind)) return messageOf(error);
  return `${messageOf(error)}\nThis is unexpected; PATHGATE_DEBUG=1 shows where it came from.`;
}

function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

/** The manifest is one folder further up from the build than from the source. */
function version(): string {
  const places = ['../../package.json', '../../../package.json'].map((path) => new URL(path, import.meta.url));
  const manifest = places.find((place) => existsSync(place));
  return manifest ? (JSON.parse(readFileSync(manifest, 'utf8')) as { version: string }).version : 'unknown';
}
