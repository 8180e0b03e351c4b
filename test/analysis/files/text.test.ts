import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readText } from '../../../lib/analysis/files/text.js';
import { InputError } from '../../../lib/common/errors.js';
import { fileWith, folderWith, SAVED_AS } from './scratch.js';

describe('readText', () => {
  it.each(SAVED_AS)('reads %s', async (_, save) => {
    expect(await readText(fileWith(save('a: café 😀\nb: 2\n')))).toBe('a: café 😀\nb: 2\n');
  });

  it('reads files that were joined, each with its mark', async () => {
    expect(await readText(fileWith('\ufeffa: 1\r\n\ufeff---\r\n'))).toBe('a: 1\n---\n');
  });

  it('reads an empty file', async () => {
    expect(await readText(fileWith(''))).toBe('');
  });

  it.each([
    ['Latin-1', Buffer.from('a: 1\nb: café', 'latin1'), 2],
    ['binary data', Buffer.from('a: 1\n\0\0'), 2],
    ['UTF-16 that is cut short', Buffer.from('\ufeffa: 1\nb', 'utf16le').subarray(0, -1), 2],
    ['UTF-16 without a mark', Buffer.from('a: 1\nb', 'utf16le'), 1],
  ])('refuses %s, and names the line', async (_, bytes, line) => {
    const file = fileWith(bytes);
    await expect(readText(file)).rejects.toThrow(`${file}:${line}: this is not UTF-8 text. Save the file as UTF-8.`);
  });

  it('says when the path is missing or a folder', async () => {
    const folder = folderWith({});
    await expect(readText(join(folder, 'gone'))).rejects.toThrow('gone: there is no such file');
    await expect(readText(folder)).rejects.toThrow('it is a folder');
    await expect(readText(folder)).rejects.toBeInstanceOf(InputError);
  });
});
