import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inflateRawSync } from 'node:zlib';

const END_RECORD_BYTES = 22;

/** Unpacks a ZIP file of the CDK's making: files alone, and no comment. The offsets are those of PKWARE's APPNOTE. */
export function unzip(zip: Buffer, folder: string): void {
  const end = zip.subarray(-END_RECORD_BYTES);
  let entry = zip.subarray(end.readUInt32LE(16));
  for (let left = end.readUInt16LE(10); left > 0; left--) {
    const [nameBytes, extraBytes, commentBytes] = [28, 30, 32].map((at) => entry.readUInt16LE(at));
    const local = zip.subarray(entry.readUInt32LE(42));
    const data = local
      .subarray(30 + local.readUInt16LE(26) + local.readUInt16LE(28))
      .subarray(0, entry.readUInt32LE(20));
    const file = join(folder, entry.toString('utf8', 46, 46 + nameBytes));
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, entry.readUInt16LE(10) === 0 ? data : inflateRawSync(data));
    entry = entry.subarray(46 + nameBytes + extraBytes + commentBytes);
  }
}
