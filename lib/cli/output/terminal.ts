import { createInterface } from 'node:readline';
import picocolors from 'picocolors';
import stringWidth from 'string-width';
import { InputError } from '../../common/errors.js';
import { printable, UNSAFE, unicodeEscape } from '../../common/text.js';

export type Tone = 'red' | 'green' | 'yellow' | 'blue' | 'magenta' | 'cyan' | 'gray' | 'dim' | 'bold';
export type Cell = string | { text: string; tone?: Tone };

interface Output {
  isTTY?: boolean;
  columns?: number;
  write(text: string): unknown;
}

const COLUMN_GAP = '  ';
const LINE_WIDTH = 96;
const REDRAW_MS = 100;
const PLAIN_LINE_MS = 5000;

function wantsColour({ NO_COLOR, FORCE_COLOR, TERM }: NodeJS.ProcessEnv): boolean {
  if (NO_COLOR) return false;
  if (FORCE_COLOR !== undefined) return FORCE_COLOR !== '0' && FORCE_COLOR !== 'false';
  return process.stdout.isTTY === true && TERM !== 'dumb';
}

/** Colours for standard output, such as `paint.red(text)`. They do nothing in a pipe or under `NO_COLOR`. */
export const paint: Record<Tone, (text: string) => string> = picocolors.createColors(wantsColour(process.env));

/** Printable lines, of which all but the first are indented. */
export function wrapped(text: string): string[] {
  const lines: string[] = [];
  for (const word of printable(text).split(' ')) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < LINE_WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(last === undefined ? word : `  ${word}`);
  }
  return lines;
}

export function warn(text: string): void {
  process.stderr.write(`pathgate: warning: ${printable(text)}\n`);
}

export function say(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** Aligned columns, with no final line break. Cells are made printable here, so colour them through `tone`. */
export function table(headers: string[], rows: Cell[][]): string {
  const heading = headers.map((text): Cell => ({ text, tone: 'bold' }));
  const lines = (heading.length > 0 ? [heading, ...rows] : rows).map((row) => row.map(measure));
  const widths: number[] = [];
  for (const cells of lines) {
    for (const [column, { width }] of cells.entries()) widths[column] = Math.max(widths[column] ?? 0, width);
  }
  const draw = (cells: ReturnType<typeof measure>[]): string =>
    cells.map(({ shown, width }, column) => shown + ' '.repeat((widths[column] ?? 0) - width)).join(COLUMN_GAP);
  return lines.map((cells) => draw(cells).trimEnd()).join('\n');
}

function measure(cell: Cell): { shown: string; width: number } {
  const { text, tone } = typeof cell === 'string' ? { text: cell, tone: undefined } : cell;
  const safe = printable(text).trimEnd();
  return { shown: tone && safe ? paint[tone](safe) : safe, width: stringWidth(safe) };
}

/** Writes indented JSON that parses back to the same value and is safe on a terminal. */
export function printJson(value: unknown, output: Output = process.stdout): void {
  const json = JSON.stringify(value ?? null, null, 2);
  output.write(`${json.replace(UNSAFE, (character) => (character === '\n' ? character : unicodeEscape(character)))}\n`);
}

export interface Progress {
  /** Counts finished items, one unless told. */
  tick(count?: number): void;
  /** Removes the line from a terminal. Call it before printing anything else. */
  done(): void;
}

/** One line that is redrawn on a terminal, and a plain line every few seconds anywhere else. */
export function progress(label: string, total: number, output: Output = process.stderr): Progress {
  const redraws = output.isTTY === true && process.env.TERM !== 'dumb';
  const clearLine = '\r\u001b[K';
  let finished = 0;
  let drawnAt = redraws ? 0 : Date.now();
  return {
    tick(count = 1) {
      finished += count;
      if (Date.now() - drawnAt < (redraws ? REDRAW_MS : PLAIN_LINE_MS)) return;
      drawnAt = Date.now();
      const line = `${printable(label)} ${finished}/${total}`;
      // A line that wraps cannot be drawn over.
      output.write(redraws ? clearLine + line.slice(1 - (output.columns || 80)) : `${line}\n`);
    },
    done() {
      if (redraws && drawnAt > 0) output.write(clearLine);
    },
  };
}

/** Only `y` or `yes` agrees. The end of the input, or Ctrl-C, declines. */
export async function confirm(
  question: string,
  input: NodeJS.ReadableStream & { isTTY?: boolean } = process.stdin,
  output: NodeJS.WritableStream = process.stderr,
): Promise<boolean> {
  if (!input.isTTY) {
    throw new InputError('This needs a confirmation, but standard input is not a terminal. Pass --yes to go ahead.');
  }
  return /^y(?:es)?$/i.test((await lineAfter(`${question} [y/N] `, input, output)) ?? '');
}

/** An empty line takes the suggestion. The end of the input, or Ctrl-C, gives no answer. */
export async function answerTo(question: string, suggestion?: string): Promise<string | undefined> {
  const line = await lineAfter(`${question} ${suggestion ? `[${suggestion}] ` : ''}`, process.stdin, process.stderr);
  return line === '' ? (suggestion ?? answerTo(question)) : line;
}

async function lineAfter(
  prompt: string,
  input: NodeJS.ReadableStream,
  output: NodeJS.WritableStream,
): Promise<string | undefined> {
  const lines = createInterface({ input, output });
  const line = await new Promise<string | undefined>((resolve) => {
    lines.once('close', () => resolve(undefined));
    lines.question(printable(prompt), resolve);
  });
  lines.close();
  return line?.trim();
}
