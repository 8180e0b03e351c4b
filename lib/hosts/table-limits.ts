// Every table enforces the same sizes, so that what works in `serve` also works on DynamoDB.

import { LimitError } from '../common/errors.js';
import { BODY_BYTES } from '../common/limits.js';
import type { Item, Key } from '../common/ports.js';

const KEY_BYTES = 512;

export function checkKey({ partition, sort }: Key): void {
  const bytes = Math.max(Buffer.byteLength(partition), Buffer.byteLength(sort));
  if (bytes > KEY_BYTES) throw new LimitError(`A table key has ${bytes} bytes; the limit is ${KEY_BYTES}.`);
}

export function checkItem(item: Item): void {
  checkKey(item);
  const bytes = Buffer.byteLength(item.body);
  if (bytes > BODY_BYTES) throw new LimitError(`A table item has ${bytes} bytes; the limit is ${BODY_BYTES}.`);
}
