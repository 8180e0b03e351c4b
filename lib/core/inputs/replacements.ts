import { type Invalid, parseDocuments } from './fields.js';
import type { Parser } from './files.js';
import { type Replacement, replacementOf } from './kustomization.js';

// kustomize can put a map or a list into YAML that is held in a text, and its comments then reach the output.

const SCALAR_FIELD = /^\.?(metadata\.(name|namespace)$|(metadata\.(labels|annotations)|data|stringData)\.)/;

export function mayCopyComments(replacements: Replacement[] = []): boolean {
  return replacements.some(({ source }) => source?.fieldPath !== undefined && !SCALAR_FIELD.test(source.fieldPath));
}

/** For a file of replacements. */
export const REPLACEMENTS: Parser<{ copiesComments: boolean } | Invalid> = {
  name: 'replacements/1',
  parse(text) {
    const parsed = parseDocuments(text);
    return 'invalid' in parsed ? parsed : { copiesComments: mayCopyComments(parsed.flat().map(replacementOf)) };
  },
};
