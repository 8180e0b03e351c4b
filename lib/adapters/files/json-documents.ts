import type { Documents } from './documents.js';
import { lineFinder, parseJsonText } from './text.js';

const STRING = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"?`;
const COMMENT = new RegExp(String.raw`${STRING}|(?://|#).*|/\*[^]*?(?:\*/|$)`, 'g');
const FINAL_COMMA = new RegExp(String.raw`${STRING}|,(?=\s*[\]}])`, 'g');
const SEPARATORS = /[\s,:]*/y;
const BARE_WORD = /[^\s,\]}]*/y;

/** One JSON value or several in a row, as `jq` prints them. Comments and final commas are allowed. */
export function jsonDocuments(written: string, file: string): Documents {
  try {
    return withLines([JSON.parse(written)], written, [skip(SEPARATORS, written, 0)]);
  } catch {
    const text = written.replace(COMMENT, blankUnlessString).replace(FINAL_COMMA, blankUnlessString);
    const starts: number[] = [];
    const values: unknown[] = [];
    for (let start = skip(SEPARATORS, text, 0); start < text.length; ) {
      const end = endOfValue(text, start);
      values.push(parseJsonText(text.slice(start, end), file, () => lineFinder(text)(start)));
      starts.push(start);
      start = skip(SEPARATORS, text, end);
    }
    return withLines(values, text, starts);
  }
}

/** Offsets stay as they were, so that lines do too. */
function blankUnlessString(token: string): string {
  return token.startsWith('"') ? token : token.replace(/[^\n]/g, ' ');
}

interface Member {
  /** Where its key is, or in an array the value itself. */
  offset: number;
  value: number;
}

function withLines(values: unknown[], text: string, starts: number[]): Documents {
  const membersAt = new Map<number, Map<string, Member>>();
  let lineAt: ((offset: number) => number) | undefined;
  return {
    values,
    lineOf(document, field) {
      const start = starts[document] ?? 0;
      let place: Member = { offset: start, value: start };
      for (const key of field) {
        const members = membersAt.get(place.value) ?? membersOf(text, place.value);
        membersAt.set(place.value, members);
        const member = members.get(String(key));
        if (!member) break;
        place = member;
      }
      lineAt ??= lineFinder(text);
      return lineAt(place.offset);
    },
  };
}

/** The text is known to be valid JSON. */
function membersOf(text: string, start: number): Map<string, Member> {
  const members = new Map<string, Member>();
  const isObject = text[start] === '{';
  if (!isObject && text[start] !== '[') return members;
  let offset = skip(SEPARATORS, text, start + 1);
  while (text[offset] !== '}' && text[offset] !== ']') {
    const keyEnd = isObject ? endOfString(text, offset) : offset;
    const value = skip(SEPARATORS, text, keyEnd);
    members.set(isObject ? JSON.parse(text.slice(offset, keyEnd)) : String(members.size), { offset, value });
    offset = skip(SEPARATORS, text, endOfValue(text, value));
  }
  return members;
}

function endOfValue(text: string, start: number): number {
  if (text[start] === '"') return endOfString(text, start);
  if (text[start] !== '{' && text[start] !== '[') return skip(BARE_WORD, text, start + 1);
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at) - 1;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

function skip(sticky: RegExp, text: string, from: number): number {
  sticky.lastIndex = from;
  return sticky.test(text) ? sticky.lastIndex : text.length;
}
