import type { Log, LogFields } from '../../core/ports.js';
import { paint, printable } from '../output/terminal.js';

const TONES = { info: 'green', warn: 'yellow', error: 'red' } as const;

/** Readable lines on a terminal, and one JSON object a line anywhere else. */
export function consoleLog(): Log {
  const line = process.stdout.isTTY ? readableLine : jsonLine;
  const at =
    (level: keyof Log) =>
    (message: string, fields: LogFields = {}): void => {
      process.stdout.write(`${line(level, message, fields)}\n`);
    };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

/** Other commands end quietly when their reader goes. A server that ends so must be seen to have failed. */
export function failIfOutputCloses(): void {
  process.stdout.prependListener('error', (error) => {
    const cure = 'Send the log to a file with room, or to a reader that stays.';
    process.stderr.write(`pathgate: stopping, since standard output cannot be written (${error.message}). ${cure}\n`);
    process.exit(1);
  });
}

/** The escapes that `printable` adds are JSON's own, so the line still parses to the same text. */
function jsonLine(level: keyof Log, message: string, fields: LogFields): string {
  return printable(JSON.stringify({ time: new Date().toISOString(), level, ...fields, message }));
}

function readableLine(level: keyof Log, message: string, fields: LogFields): string {
  const shown = Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = typeof value === 'string' && !/[\s"]/.test(value) ? value : JSON.stringify(value);
    return `${paint.dim(`${name}=`)}${printable(text)}`;
  });
  return [paint.dim(new Date().toTimeString().slice(0, 8)), paint[TONES[level]](message), ...shown].join(' ');
}
