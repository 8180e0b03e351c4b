import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Fields, fieldsOf } from '../../core/inputs/fields.js';
import { finding } from '../finding.js';
import type { Field, Slip } from './slip.js';

const SOURCE_KEYS = ['repoURL', 'targetRevision', 'path'];
const PLAIN = /^[\w./:@*-]*$/;
const PLACEHOLDER = /\{\{|\$\{/;

/** What a word processor, a web page or JSON leaves in a value, and YAML keeps. */
const STRAYS: [RegExp, string][] = [
  [/^[“”„‘’]|[“”‘’]$/, 'typographic quotes'],
  [/[\u00a0\u200b-\u200f\u2060\ufeff]/, 'an invisible character'],
  [/,$/, 'a comma at its end'],
];
const EDGE_SPACE: [RegExp, string] = [/^\s|\s$/, 'a space or a line break at one end'];

/** Values that are valid YAML, and would pass for another repository, ref or folder. */
export function valueSlips(application: Fields): Slip[] {
  const texts: { field: Field; text: string }[] = [];
  const note = (mapping: unknown, place: Field, keys: string[]): void => {
    for (const key of keys) {
      const text = fieldsOf(mapping)[key];
      if (typeof text === 'string' && !PLAIN.test(text)) texts.push({ field: [...place, key], text });
    }
  };
  const { source, sources } = fieldsOf(application.spec);
  note(application.metadata, ['metadata'], ['name', 'namespace']);
  note(fieldsOf(application.metadata).annotations, ['metadata', 'annotations'], [ANNOTATIONS.ignore]);
  note(source, ['spec', 'source'], SOURCE_KEYS);
  if (Array.isArray(sources))
    for (const [index, one] of sources.entries()) note(one, ['spec', 'sources', index], SOURCE_KEYS);
  const unfilled = texts.find(({ text }) => PLACEHOLDER.test(text))?.field;
  if (!unfilled) return texts.flatMap(({ field, text }) => straySlip(field, text) ?? []);
  const message = `${unfilled.join('.')} holds a placeholder, which is taken as it is written.`;
  return [
    { ...finding('template-not-rendered', message, 'Render the file, and give --apps the output.'), field: unfilled },
  ];
}

function straySlip(field: Field, text: string): Slip | undefined {
  const isTrimmed = field.at(-1) === 'repoURL' || field.at(-1) === ANNOTATIONS.ignore;
  const [, stray] = (isTrimmed ? STRAYS : [...STRAYS, EDGE_SPACE]).find(([pattern]) => pattern.test(text)) ?? [];
  if (!stray) return undefined;
  const message = `${field.join('.')} has ${stray}, which counts as part of the value.`;
  return { ...finding('near-miss-field', message, 'Type the value again without that.'), field };
}
