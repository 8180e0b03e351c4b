import { type Fields, fieldsOf, textOf } from '../../common/values.js';

// JSON Patch (RFC 6902), on values that are shared and so are never changed. An operation that kustomize would refuse
// does the nearest thing.

export function applyOperation(document: unknown, { op, path, from, value }: Fields): unknown {
  const [to, source] = [keysOf(path), keysOf(from)];
  if (op === 'replace') return withValueAt(document, to, value);
  if (op === 'remove') return spliceAt(document, to, 1, []);
  if (op === 'add') return spliceAt(document, to, 0, [value]);
  if (op !== 'copy' && op !== 'move') return document;
  return spliceAt(op === 'move' ? spliceAt(document, source, 1, []) : document, to, 0, [valueAt(document, source)]);
}

export function valueAt(document: unknown, keys: string[]): unknown {
  return keys.reduce((value, key) => (Array.isArray(value) ? value[Number(key)] : fieldsOf(value)[key]), document);
}

/** Makes the maps and lists that are missing on the way. */
export function withValueAt(document: unknown, keys: string[], value: unknown): unknown {
  return spliceAt(document, keys, 1, [value]);
}

/** In a map, the key is set to the one value, or removed if there is none. */
function spliceAt(document: unknown, [key, ...rest]: string[], count: number, values: unknown[]): unknown {
  if (key === undefined) return values[0];
  const isLast = rest.length === 0;
  const items = isLast ? values : [spliceAt(valueAt(document, [key]), rest, count, values)];
  const container = document ?? (/^(\d+|-)$/.test(key) ? [] : {});
  if (Array.isArray(container)) {
    return container.toSpliced(key === '-' ? container.length : Number(key), isLast ? count : 1, ...items);
  }
  const others = Object.entries(fieldsOf(container)).filter(([name]) => name !== key);
  return Object.fromEntries([...others, ...items.map((item) => [key, item])]);
}

function keysOf(pointer: unknown): string[] {
  const [, ...keys] = (textOf(pointer) ?? '').split('/');
  return keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}
