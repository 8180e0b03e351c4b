import { parseApplication } from '../../core/argocd/application.js';
import { type Fields, fieldsOf } from '../../core/inputs/fields.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import { finding, problemFinding } from '../finding.js';
import { annotationSlips, applicationSetSlips } from './annotations.js';
import { fieldSlips } from './fields.js';
import { explainMalformed, valueAt } from './malformed.js';
import type { Field, Slip } from './slip.js';
import { valueSlips } from './values.js';

/** Argo CD combines generators two levels deep at most. */
const GENERATOR_LEVELS = 3;

/** What is written in an Application and does not do what its writer meant. It may be malformed, and in any mode. */
export function slipsOfApplication(object: unknown): Slip[] {
  const application = fieldsOf(object);
  return [...annotationSlips(application, []), ...fieldSlips(application, []), ...valueSlips(application)];
}

/** The same for an ApplicationSet, its template, and the templates of its generators. */
export function slipsOfApplicationSet(object: unknown): Slip[] {
  const applicationSet = fieldsOf(object);
  const inTemplates = templatesIn(fieldsOf(applicationSet.spec), ['spec'], GENERATOR_LEVELS).flatMap(
    ([template, at]) => [...annotationSlips(template, at), ...fieldSlips(template, at), ...typeSlips(template, at)],
  );
  return [...applicationSetSlips(applicationSet), ...inTemplates];
}

function templatesIn({ template, generators }: Fields, at: Field, levels: number): [Fields, Field][] {
  const inner = (levels > 0 && Array.isArray(generators) ? generators : []).flatMap((generator, index) =>
    Object.entries(fieldsOf(generator)).flatMap(([kind, settings]) =>
      templatesIn(fieldsOf(settings), [...at, 'generators', index, kind], levels - 1),
    ),
  );
  return isPlainObject(template) ? [[template, [...at, 'template']], ...inner] : inner;
}

/** A template may leave fields to a generator or a patch, so only a value of the wrong type counts. */
function typeSlips(template: Fields, at: Field): Slip[] {
  const object = { ...template, metadata: { name: '-', ...fieldsOf(template.metadata), namespace: '-', uid: '-' } };
  const parsed = parseApplication(object);
  if ('application' in parsed || !valueIsGiven(valueAt(object, parsed.malformed.field))) return [];
  const { message, fix } = problemFinding(explainMalformed(object, parsed.malformed));
  return [
    { ...finding('near-miss-field', `In the template, ${message}`, fix), field: [...at, ...parsed.malformed.field] },
  ];
}

function valueIsGiven(value: unknown): boolean {
  return value !== undefined && value !== null && value !== '';
}
