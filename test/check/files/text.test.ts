import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readText } from '../../../lib/check/files/text.js';
import { InputError } from '../../../lib/common/errors.js';
import { fileWith, folderWith, SAVED_AS } from './scratch.js';

describe('readText', () => {
  it.each(SAVED_AS)('reads %s', async (_, save) => {
    expect(await readText(fileWith(save('a: café 😀\nb: 2\n')))).toBe('a: café 😀\nb: 2\n');
  });

  it.each(SAVED_AS)('reads %s whose first line is mostly not ASCII', async (_, save) => {
    const text = `# ${'─'.repeat(100)}\na: 1\n`;
    expect(await readText(fileWith(save(text)))).toBe(text);
  });

  it('reads an empty file', async () => {
    expect(await readText(fileWith(''))).toBe('');
  });

  it.each([
    ['Latin-1', Buffer.from('a: 1\nb: café', 'latin1')],
    ['binary data', Buffer.from('a: 1\n\0\0')],
    ['UTF-16 that is cut short', Buffer.from('a: 1\nb', 'utf16le').subarray(0, -1)],
  ])('names the line of %s', async (_, bytes) => {
    const file = fileWith(bytes);
    await expect(readText(file)).rejects.toThrow(
      `${file}:2: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.`,
    );
  });

  it('says when the path is missing or a folder', async () => {
    const folder = folderWith({});
    await expect(readText(join(folder, 'gone'))).rejects.toThrow('gone: there is no such file');
    await expect(readText(folder)).rejects.toThrow('it is a folder');
    await expect(readText(folder)).rejects.toBeInstanceOf(InputError);
  });
});
