import { posix } from 'node:path';
import { LONGEST_PATH } from '../../../watch/inputs/repo-path.js';
import { invalid, unsupported } from '../errors.js';

// Go's rules for text, where JavaScript's differ.

const NAME_LENGTH = 253;

export function isSpace(character: string): boolean {
  return /\p{White_Space}/u.test(character);
}

export function trimmed(text: string, drops: (character: string) => boolean): string {
  const characters = [...text];
  const start = characters.findIndex((character) => !drops(character));
  return start === -1
    ? ''
    : characters.slice(start, characters.findLastIndex((character) => !drops(character)) + 1).join('');
}

export function trimSpace(text: string): string {
  return trimmed(text, isSpace);
}

/** Go maps each character to exactly one, whatever stands around it. */
export function inCase(text: string, to: 'toLowerCase' | 'toUpperCase'): string {
  if (!/[\u0080-\uffff]/.test(text)) return text[to]();
  return Array.from(text, (character) => {
    const mapped = character[to]();
    if (mapped.length === character.length) return mapped;
    if (character === 'İ') return 'i';
    return character === 'ß' ? character : unsupported('changing the case of a letter that becomes several');
  }).join('');
}

/** Go counts bytes. */
export function byteSlice(text: string, start: number, end = Buffer.byteLength(text)): string {
  const bytes = Buffer.from(text);
  if (start < 0 || start > end || end > bytes.length) invalid('a range is outside the text');
  if ([start, end].some((at) => ((bytes[at] ?? 0) & 0xc0) === 0x80)) unsupported('a cut through a character');
  return bytes.toString('utf8', start, end);
}

export function splitText(text: string, separator: string): string[] {
  return separator === '' ? [...text] : text.split(separator);
}

export function cleanPath(path: string): string {
  // Cleaning takes quadratic time.
  if (path.length > LONGEST_PATH) unsupported(`a path of over ${LONGEST_PATH} characters`);
  return posix.normalize(path).replace(/(.)\/$/s, '$1');
}

/** Argo CD's `normalize`. */
export function normalizedName(name: string): string {
  const replaced = inCase(name.slice(0, 2 * NAME_LENGTH), 'toLowerCase').replace(/[^-a-z0-9.]/gu, '-');
  return replaced.slice(0, NAME_LENGTH).replace(/^[-.]+|[-.]+$/g, '');
}

/** Argo CD's `slugify`. With `atWord`, it cuts at a hyphen if there is one. */
export function slug(name: string, length: number, atWord: boolean): string {
  if (length < 0 && !atWord) invalid('"slugify" is given a negative length');
  const normalized = normalizedName(name);
  const text = (atWord ? normalized : normalized.slice(0, length)).replace(/[-.]+/g, '-').replace(/-$/, '');
  if (length <= 0 || text.length <= length) return text;
  const hyphen = text.lastIndexOf('-', length);
  return text.slice(0, hyphen === -1 ? length : hyphen);
}
