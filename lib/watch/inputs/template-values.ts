import { posix } from 'node:path';

// What is known of a value in a chart's template before it runs: enough to tell which files' names it can be.

/** `computed` is for a name that is put together when the chart is rendered. Its `*` stands for any text. */
export type FileUse = [how: 'name' | 'glob' | 'computed', pattern: string];

export const ANY_FILE: FileUse = ['computed', '*'];

export interface Value {
  /** The texts that it can be. */
  texts: FileUse[];
  /** `files` is all of `.Files`, and `root` is the context that holds it. */
  is?: 'files' | 'root';
  /** Of a list or a map. */
  items?: Value[];
  keys?: Value;
}

export const UNKNOWN: Value = { texts: [ANY_FILE] };

const MOST_TEXTS = 256;
const LONGEST_TEXT = 1024;

export function constant(text: string): Value {
  return { texts: [['name', text]] };
}

/** Undefined unless it can be only one text. */
export function onlyText({ texts }: Value = UNKNOWN): string | undefined {
  return texts.length === 1 && texts[0]?.[0] === 'name' ? texts[0][1] : undefined;
}

export function either(values: Value[] | undefined): Value {
  if (values?.length === 1 && values[0]) return values[0];
  const count = values?.reduce((sum, { texts }) => sum + texts.length, 0) ?? Infinity;
  return values && count <= MOST_TEXTS ? { texts: values.flatMap(({ texts }) => texts) } : UNKNOWN;
}

function joined(parts: Value[]): Value {
  let texts: FileUse[] = [['name', '']];
  for (const part of parts) {
    const ends = texts.length * part.texts.length > MOST_TEXTS ? [ANY_FILE] : part.texts;
    texts = texts.flatMap(([how, start]) =>
      ends.map(([then, end]): FileUse => [how === 'name' && then === 'name' ? 'name' : 'computed', start + end]),
    );
    if (texts.some(([, text]) => text.length > LONGEST_TEXT)) return UNKNOWN;
  }
  return { texts };
}

function printf([format, ...given]: Value[]): Value {
  const text = onlyText(format);
  // With these, a verb takes another argument than the next.
  if (text === undefined || text.length > LONGEST_TEXT || /%[^a-z%]*[[*]/i.test(text)) return UNKNOWN;
  let next = 0;
  const parts = text.split(/(%[^a-z%]*[a-z%])/i).map((part, at) => {
    if (at % 2 === 0 || part === '%%') return constant(at % 2 === 0 ? part : '%');
    const argument = given[next++];
    return (/^%[sv]$/.test(part) && argument) || UNKNOWN;
  });
  return joined(parts);
}

/** For a function of fixed texts. */
function ofConstants(compute: (...texts: string[]) => Value): (given: Value[]) => Value {
  return (given) => {
    const texts = given.map((one) => onlyText(one));
    const isFixed = texts.every((text): text is string => text !== undefined && text.length <= LONGEST_TEXT);
    return isFixed && texts.length === compute.length ? compute(...texts) : UNKNOWN;
  };
}

const list = (items: Value[]): Value => ({ ...UNKNOWN, items });

/** The functions with which charts put names together. Any other gives an unknown value. */
export const FUNCTIONS = new Map<string, (given: Value[]) => Value>(
  Object.entries({
    printf,
    print: joined,
    list,
    tuple: list,
    default: either,
    coalesce: either,
    toString: either,
    ternary: (given: Value[]) => either(given.slice(0, 2)),
    first: ([from]: Value[]) => either(from?.items),
    last: ([from]: Value[]) => either(from?.items),
    join: ([between = UNKNOWN, from]: Value[]) =>
      from?.items && !from.keys ? joined(from.items.flatMap((item) => [between, item]).slice(1)) : UNKNOWN,
    clean: ofConstants((name) => constant(posix.normalize(name))),
    trimPrefix: ofConstants((start, text) => constant(text.startsWith(start) ? text.slice(start.length) : text)),
    splitList: ofConstants((between, text) => list(text.split(between).map(constant))),
  }),
);

/** As it is stored and matched. In a computed name, all from the first special character to the last becomes a star. */
export function useOf([how, text]: FileUse): FileUse {
  if (text.length > LONGEST_TEXT) return ANY_FILE;
  if (how !== 'computed' && !/["\n]/.test(text)) return [how, text];
  return ['computed', text.replace(/[?[\]{}\\"\n](?:.*[?[\]{}\\"\n])?.?/s, '*').replace(/\*+/g, '*')];
}
