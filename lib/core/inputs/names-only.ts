import { LimitError } from '../errors.js';
import { isPlainObject } from '../util/plain-object.js';
import { type Fields, fieldsOf } from './fields.js';
import { DEEPEST_FIELD } from './go-struct.js';
import { fileCallsIn } from './helm-template.js';
import { importStatementsIn } from './jsonnet.js';
import { withoutCredentials } from './repo-path.js';

// A source's options may hold passwords. Discovery needs only the parts that name files, and only those are stored.

const NAMES = /^(valueFiles|path|components|include|exclude|libs)$/i;
const FLAGS = /^(ignoreMissing\w+|recurse|code)$/i;
/** An end for YAML whose aliases multiply. */
const MOST_FIELDS = 20_000;

/** The options of a source or an override, with their keys as they are spelt. */
export function namesOnly(options: unknown): Fields {
  let left = MOST_FIELDS;
  function reduced(value: unknown, key: string, depth: number): unknown {
    if (left-- === 0) throw new LimitError(`its options have over ${MOST_FIELDS} fields`);
    if (value === null || depth > DEEPEST_FIELD) return null;
    if (/^values$/i.test(key)) return fileCallsIn(value).join('\n');
    if (/^parameters$/i.test(key)) return fileCallsIn(value).map((call) => ({ value: call }));
    // An override is merged into this one, and takes the place of the two above.
    if (/^valuesObject$/i.test(key)) return Object.fromEntries(fileCallsIn(value).map((call) => [call, call]));
    if (Array.isArray(value)) return value.map((item) => reduced(item, key, depth + 1));
    if (isPlainObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, reduced(item, name, depth + 1)]));
    }
    if (NAMES.test(key)) return typeof value === 'string' ? withoutCredentials(value) : value;
    if (/^value$/i.test(key)) return importStatementsIn(String(value));
    return FLAGS.test(key) ? value : '';
  }
  return fieldsOf(reduced(options, '', 0));
}
