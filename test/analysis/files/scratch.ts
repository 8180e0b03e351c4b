import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder with these files, removed when the test ends. */
export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'pathgate-files-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export function fileWith(content, name = 'apps.yaml') {
  return join(folderWith({ [name]: content }), name);
}

const utf16 = (text) => Buffer.from(text, 'utf16le');

/** The ways in which editors and shells save one text. */
export const SAVED_AS = Object.entries({
  'UTF-8': (text) => text,
  'UTF-8 with a mark': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'UTF-16 LE with a mark and CRLF': (text) => utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
  'UTF-16 BE with a mark': (text) => utf16(`\ufeff${text}`).swap16(),
});
