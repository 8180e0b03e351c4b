import { type EventType, FAILSAFE_SCHEMA, type State, Type } from 'js-yaml';
import { allTexts, digest, fieldsOf } from '../../common/values.js';
import { loadDocuments } from '../../common/yaml.js';
import { type Parser, parseDocuments, YAML_STEPS } from './file-tree.js';
import { kustomizationOf } from './kustomization.js';
import type { Use } from './reading.js';

// Digests a YAML file without its comments and blank lines, so that an edit to those does not count as a change.
// It covers both the stripped lines, which keep every spelling, and the parsed nodes, which show where "#" is text.

/** Argo CD skips a file with its marker, and kustomize reads a schema for merging from a comment that holds JSON. */
const OBEYED = /\+argocd:skip-file-rendering|#\s*\{\s*"/;
/** Go's parsers refuse these or take them for line breaks, also in a comment. For a tab, it depends on the lines around. */
const READ_OTHERWISE = /[^\P{Control}\n\r]|\r(?!\n)|[\u2028\u2029\ufffd-\uffff]|(?!^)\ufeff/u;
/** Go's parsers can take these for more of a text, where this one sees a document's start or a key's colon. */
const MAY_BE_TEXT = /^(?:(?:---|\.\.\.)\S| *:\S)/m;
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
  if (OBEYED.test(text) || READ_OTHERWISE.test(text) || MAY_BE_TEXT.test(text)) return null;
  const all = text.split('\n');
  const lines = significantLines(all);
  if (lines.some((line, at) => STARTS_AS_JSON.test(line) && (at === 0 || lines[at - 1]?.startsWith('---'))))
    return null;

  const nodes: unknown[] = [];
  let blockEnd = 0;
  const places = new Map<unknown, number>();
  const listener = (event: EventType, state: State): void => {
    const { kind, result, anchor, tag } = state as State & Record<'anchor' | 'tag', string | null>;
    if (event === 'open') {
      nodes.push('(');
    } else if (kind === 'scalar') {
      blockEnd = String(result).endsWith('\n') ? state.position : 0;
      nodes.push([anchor, tag, (inner.has(result) && digestWithoutComments(result)) || result]);
    } else {
      // An alias is recorded by its anchor's position, since its value can be very long.
      nodes.push([anchor, tag, kind ?? places.get(result)]);
    }
    if (event === 'close' && kind !== null) places.set(result, nodes.length);
  };
  if (!Array.isArray(loadDocuments(text, { schema: SCHEMA, listener }))) return null;
  // This parser adds a missing last line break to block text, and Go's do not.
  const end = blockEnd >= text.replace(/^\ufeff/, '').length ? all.at(-1) : '';
  return digest([lines, nodes, end, MANIFEST_WORDS.every((word) => text.includes(word))]);
}

function significantLines(all: string[]): string[] {
  let isEscaped = false;
  return all.flatMap((line) => {
    const isBlank = line.trim() === '';
    if (!isBlank) isEscaped = /\\\r?$/.test(line);
    const kept = withoutComment(line);
    // In a quoted text, Go's parsers keep a blank line that follows a backslash, and this one drops it.
    return (kept !== '' && kept !== '\r') || (isBlank && isEscaped) ? kept : [];
  });
}

/** Document markers stay whole, since tools split on them by their own rules. */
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
  yaml: { name: 'without-comments/2', steps: YAML_STEPS, parse: (text) => digestWithoutComments(text) },
  kustomization: {
    name: 'kustomization-without-comments/2',
    steps: 2 * YAML_STEPS,
    parse: (text) => digestWithoutComments(text, inlinePatches(text)),
  },
};
