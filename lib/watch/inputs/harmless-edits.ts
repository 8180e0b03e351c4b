import { type EventType, FAILSAFE_SCHEMA, type State, Type } from 'js-yaml';
import { allTexts, digest, fieldsOf } from '../../common/values.js';
import { loadDocuments } from '../../common/yaml.js';
import { type Parser, parseDocuments } from './file-tree.js';
import { kustomizationOf } from './kustomization.js';
import type { Use } from './reading.js';

// Digests a YAML file without its comments and blank lines, so that an edit to those does not count as a change.
// It covers both the stripped lines, which keep every spelling, and the parsed nodes, which show where "#" is text.

/** Argo CD skips a file with its marker, and kustomize reads a schema for merging from a comment that holds JSON. */
const OBEYED = /\+argocd:skip-file-rendering|#\s*\{\s*"/;
/** Go's parsers refuse these, or take them for line breaks, also in a comment. */
const READ_OTHERWISE = /[^\P{Control}\t\n\r]|\r(?!\n)|[\u2028\u2029\ufffd-\uffff]|(?!^)\ufeff/u;
/** For a document that starts like this, tools switch to JSON, which has no comments. */
const STARTS_AS_JSON = /^\s*[{[]/;
/** Argo CD passes over YAML that is no manifest, unless it has all these somewhere. */
const MANIFEST_WORDS = ['apiVersion:', 'kind:', 'metadata:'];

/** Marks a scalar that has no quotes, and leaves its digits alone. */
const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [new Type('!plain', { kind: 'scalar', construct: (text: string | null) => text && `\0${text}` })],
});

/** Null if comments may matter in this file. `inner` are strings in it that are YAML too, such as inline patches. */
function digestWithoutComments(text: string, inner: ReadonlySet<unknown> = new Set()): string | null {
  if (OBEYED.test(text) || READ_OTHERWISE.test(text)) return null;
  const all = text.split('\n');
  const lines = all.map(withoutComment).filter((line) => line !== '' && line !== '\r');
  if (lines.some((line, at) => STARTS_AS_JSON.test(line) && (at === 0 || lines[at - 1]?.startsWith('---'))))
    return null;

  const nodes: unknown[] = [];
  let endsInBlock = false;
  const places = new Map<unknown, number>();
  const listener = (event: EventType, state: State): void => {
    const { kind, result, anchor, tag } = state as State & Record<'anchor' | 'tag', string | null>;
    if (event === 'open') {
      nodes.push('(');
    } else if (kind === 'scalar') {
      endsInBlock = String(result).endsWith('\n');
      nodes.push([anchor, tag, (inner.has(result) && digestWithoutComments(result)) || result]);
    } else {
      // An alias is recorded by its anchor's position, since its value can be very long.
      nodes.push([anchor, tag, kind ?? places.get(result)]);
    }
    if (event === 'close' && kind !== null) places.set(result, nodes.length);
  };
  if (!Array.isArray(loadDocuments(text, { schema: SCHEMA, listener }))) return null;
  // This parser adds a missing last line break to block text, and Go's do not.
  const end = endsInBlock ? all.at(-1) : '';
  return digest([lines, nodes, end, MANIFEST_WORDS.every((word) => text.includes(word))]);
}

/** Document markers stay whole, since tools split on them by their own rules. A comment after a tab stays too. */
function withoutComment(line: string): string {
  if (line.startsWith('---') || line.startsWith('...')) return line;
  const comment = ` ${line}`.indexOf(' #');
  let end = comment < 0 ? line.replace(/\r$/, '').length : comment;
  while (line[end - 1] === ' ') end--;
  return line.slice(0, end) + (line.endsWith('\r') ? '\r' : '');
}

/** Leaves out a patch whose text is also used elsewhere, as in a generator, where its comments reach the output. */
function inlinePatches(text: string): Set<string> {
  const documents = parseDocuments(text);
  const fields = fieldsOf('invalid' in documents ? undefined : documents[0]);
  const { patches = [], patchesStrategicMerge = [], patchesJson6902 = [] } = kustomizationOf(fields);
  const elsewhere = new Set(allTexts(Object.entries(fields).filter(([key]) => !/^patches/i.test(key))));
  const texts = [...patches, ...patchesStrategicMerge, ...patchesJson6902].flatMap(({ patch }) => patch ?? []);
  return new Set(texts.filter((patch) => !elsewhere.has(patch)));
}

/** Two files with the same digest render the same, unless it is null. The names are keys in the table. */
export const WITHOUT_COMMENTS: Record<Exclude<Use, 'text'>, Parser<string | null>> = {
  yaml: { name: 'essence/1', parse: (text) => digestWithoutComments(text) },
  kustomization: { name: 'kustomization-essence/1', parse: (text) => digestWithoutComments(text, inlinePatches(text)) },
};
