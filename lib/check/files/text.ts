import { constants, isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InputError, messageOf } from '../../common/errors.js';

/** A fault in a file. The reason holds the cause and the cure; the line is absent when the file cannot be opened. */
export class FileError extends InputError {
  constructor(
    readonly file: string,
    readonly line: number | undefined,
    readonly reason: string,
  ) {
    super(`${file}${line === undefined ? '' : `:${line}`}: ${reason}`);
  }
}

const TOO_LARGE = 'it is larger than 500 MB. Split it into several files.';
const ACCESS_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file or folder. Check the path.',
  ENOTDIR: 'there is no such file or folder. Check the path.',
  EISDIR: 'it is a folder. Name a file.',
  EACCES: 'permission to read it is denied. Check its owner and mode.',
  ELOOP: 'it is a loop of symbolic links. Name the real file.',
  ERR_FS_FILE_TOO_LARGE: TOO_LARGE,
};

/** Turns what the file system threw into an error for the user. */
export function accessError(path: string, error: unknown): FileError {
  const known = ACCESS_FAULTS[(error as NodeJS.ErrnoException).code ?? ''];
  return new FileError(path, undefined, known ?? `it cannot be read: ${messageOf(error)}`);
}

const STANDARD_INPUT = '-';

/** What messages call a path that a person gave. */
export function fileName(path: string): string {
  return path === STANDARD_INPUT ? '<stdin>' : path;
}

export async function isFolder(path: string): Promise<boolean> {
  if (path === STANDARD_INPUT) return false;
  const stats = await stat(path).catch((error: unknown) => {
    throw accessError(path, error);
  });
  return stats.isDirectory();
}

/** Reads UTF-8 or UTF-16, and gives text with no byte-order mark and `\n` at the ends of lines. `-` is standard input. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === STANDARD_INPUT ? buffer(process.stdin) : readFile(path)).catch((error: unknown) => {
    throw accessError(fileName(path), error);
  });
  return decodeText(bytes, fileName(path));
}

export function decodeText(bytes: Buffer, file: string): string {
  if (bytes.length > constants.MAX_STRING_LENGTH) throw new FileError(file, undefined, TOO_LARGE);
  const encoding = encodingOf(bytes);
  const decoded = new TextDecoder(encoding).decode(bytes);
  // Files that were joined together have a mark at the start of each.
  const unmarked = decoded.includes('\ufeff') ? decoded.replace(/^\ufeff+/gm, '') : decoded;
  const text = unmarked.includes('\r') ? unmarked.replace(/\r\n?/g, '\n') : unmarked;
  const wellFormed = encoding === 'utf-8' ? isUtf8(bytes) : bytes.length % 2 === 0;
  const fault = text.indexOf(wellFormed ? '\0' : '\ufffd');
  if (fault === -1) return text;
  throw new FileError(file, lineFinder(text)(fault), 'this is not UTF-8 or UTF-16 text. Save the file as UTF-8.');
}

/** Without a mark, UTF-16 shows in the zero half of the first character, which YAML and JSON keep to ASCII. */
function encodingOf([first, second]: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

/** Gives a function from an offset in the text to its line, counted from 1. */
export function lineFinder(text: string): (offset: number) => number {
  const breaks: number[] = [];
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) breaks.push(at);
  return (offset) => {
    let [low, high] = [0, breaks.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((breaks[middle] ?? 0) >= offset) high = middle;
      else low = middle + 1;
    }
    return low + 1;
  };
}
