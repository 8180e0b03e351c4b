import { printParseErrorCode, visit } from 'jsonc-parser';
import type { Documents } from './documents.js';
import { FileError, lineFinder } from './text.js';

// jsonc-parser knows no `#` comments and builds values slowly, so the text is made fit for `JSON.parse`.
const STRING = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"?`;
const COMMENT = new RegExp(String.raw`${STRING}|(?://|#).*|/\*[^]*?(?:\*/|$)`, 'g');
const FINAL_COMMA = new RegExp(String.raw`${STRING}|,(?=\s*[\]}])`, 'g');

/** One pass then reaches the items of a List. A tree of all levels would take ten times the file's size in memory. */
const LEVELS_NOTED = 2;

/** By key or index: where the key is, or in an array the value itself, and where the value is. */
type Members = Map<string, { offset: number; value: number }>;

/** One JSON value or several in a row, as `jq` prints them. Comments and final commas are allowed. */
export function jsonDocuments(written: string, file: string): Documents {
  const membersAt = new Map<number, Members>();
  const values: unknown[] = [];
  const starts: number[] = [];
  let text = written;
  try {
    values.push(JSON.parse(text));
    starts.push(nextValue(text, 0));
  } catch {
    text = written.replace(COMMENT, blankUnlessString).replace(FINAL_COMMA, blankUnlessString);
    for (let start = nextValue(text, 0); start < text.length; ) {
      const end = scanValue(text, start, file, membersAt);
      values.push(JSON.parse(text.slice(start, end)));
      starts.push(start);
      start = nextValue(text, end);
    }
  }

  let lineAt: ((offset: number) => number) | undefined;
  return {
    values,
    lineOf(document, field) {
      const start = starts[document] ?? 0;
      let place = { offset: start, value: start };
      for (const key of field) {
        if (!membersAt.has(place.value)) scanValue(text, place.value, file, membersAt);
        const member = membersAt.get(place.value)?.get(String(key));
        if (!member) break;
        place = member;
      }
      lineAt ??= lineFinder(text);
      return lineAt(place.offset);
    },
  };
}

/** Offsets stay as they were, so that lines do too. */
function blankUnlessString(token: string): string {
  return token.startsWith('"') ? token : token.replace(/[^\n]/g, ' ');
}

function nextValue(text: string, from: number): number {
  return from + text.slice(from).search(/[^\s,:]|$/);
}

/** Checks the value at `start`, notes the members of its outer levels in `membersAt`, and gives its end. */
function scanValue(text: string, start: number, file: string, membersAt: Map<number, Members>): number {
  const open: (Members | undefined)[] = [];
  let key: { name: string; offset: number } | undefined;
  let end: number | undefined;
  const enter = (offset: number): void => {
    const [parent, value] = [open.at(-1), start + offset];
    parent?.set(key?.name ?? String(parent.size), { offset: key?.offset ?? value, value });
    key = undefined;
    const members: Members | undefined = open.length < LEVELS_NOTED ? new Map() : undefined;
    if (members) membersAt.set(value, members);
    open.push(members);
  };
  const leave = (offset: number, length: number): void => {
    open.pop();
    // A missing last bracket is reported as an end of no length, and only then as a fault.
    if (open.length === 0 && length > 0) end = start + offset + length;
  };
  // The cause never quotes the text, which may be a secret.
  const fault = (offset: number, cause: string): FileError => {
    const line = lineFinder(text)(Math.min(start + offset, text.trimEnd().length));
    return new FileError(file, line, `this is not valid JSON (${cause}). Correct it here or just above.`);
  };
  try {
    visit(text.slice(start), {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onObjectProperty(name, offset) {
        key = { name, offset: start + offset };
      },
      onLiteralValue(_, offset, length) {
        enter(offset);
        leave(offset, length);
      },
      onError(code, offset) {
        if (end !== undefined) return;
        if (text.startsWith('```', start + offset)) throw fault(offset, 'a Markdown fence');
        throw fault(
          offset,
          printParseErrorCode(code)
            .replace(/\B(?=[A-Z])/g, ' ')
            .toLowerCase(),
        );
      },
    });
  } catch (error) {
    throw error instanceof RangeError ? fault(0, 'nested too deeply') : error;
  }
  return end ?? text.length;
}
