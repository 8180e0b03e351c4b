import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Fields, fieldsOf } from '../../core/inputs/fields.js';
import { finding } from '../finding.js';
import { valueAt } from './malformed.js';
import type { Field, Slip } from './slip.js';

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
  const { sources } = fieldsOf(application.spec);
  const places: Field[] = Array.isArray(sources)
    ? sources.map((_, index) => ['spec', 'sources', index])
    : [['spec', 'source']];
  const fields = [
    ['metadata', 'name'],
    ['metadata', 'namespace'],
    ['metadata', 'annotations', ANNOTATIONS.ignore],
    ...places.flatMap((place) => ['repoURL', 'targetRevision', 'path'].map((key) => [...place, key])),
  ];
  const texts = fields.flatMap((field) => {
    const text = valueAt(application, field);
    return typeof text === 'string' ? [{ field, text }] : [];
  });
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
