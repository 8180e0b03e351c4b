import { DEFAULT_SCHEMA, dump, Type } from 'js-yaml';
import { UNSAFE, unicodeEscape } from '../../common/text.js';

const escaped = (text: string): string =>
  text.replace(UNSAFE, (character) => (character === '\n' ? character : unicodeEscape(character)));

// Kubernetes reads YAML 1.1. js-yaml quotes its `no` and `on`, but not all of its numbers, such as `1_000`.
const needsQuotes = new Type('!needs-quotes', {
  kind: 'scalar',
  resolve: (text: string) => /^[-+.\d]/.test(text) || escaped(text) !== text,
});

const STYLE = {
  schema: DEFAULT_SCHEMA.extend({ implicit: [needsQuotes] }),
  noRefs: true,
  lineWidth: -1,
  quotingType: '"',
} as const;

/** One document for each object. It reads back as the same values, and is safe on a terminal. */
export function asYaml(objects: object[]): string {
  const documentOf = (object: object): string => {
    const text = dump(object, STYLE);
    // js-yaml lets the marks that reorder text through, and an escape counts only between quotes.
    return escaped(text) === text ? text : escaped(dump(object, { ...STYLE, forceQuotes: true }));
  };
  return objects.map(documentOf).join('---\n');
}
