import { constants, isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf } from '../../common/errors.js';

/** A fault in a file. `reason` says what is wrong and how to fix it. A fault in the file as a whole has no `line`. */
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

/** `-` is standard input. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === STANDARD_INPUT ? buffer(process.stdin) : readFile(path)).catch((error: unknown) => {
    throw accessError(fileName(path), error);
  });
  return decodeText(bytes, fileName(path));
}

/** Takes UTF-8, or UTF-16 with a byte-order mark. The lines of the result end in `\n`. */
export function decodeText(bytes: Buffer, file: string): string {
  if (bytes.length > constants.MAX_STRING_LENGTH) throw new FileError(file, undefined, TOO_LARGE);
  // Files that were joined with `cat` have a mark at the start of each.
  const text = legacyHookDecode(bytes).replace(/\r\n?/g, '\n').replaceAll('\n\ufeff', '\n');
  const fault = text.search(isUtf8(bytes) ? /\0/ : /[\0\ufffd]/);
  if (fault === -1) return text;
  throw new FileError(file, lineAt(text, fault), 'this is not UTF-8 text. Save the file as UTF-8.');
}

/** Counts from 1. */
export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}
