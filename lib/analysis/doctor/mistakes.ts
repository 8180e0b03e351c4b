// Finds what is written in a manifest and has no effect. The manifest may be malformed.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type MalformedApplication, parseApplication } from '../../argocd/application.js';
import type { Problem } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { type Field, type Fields, fieldsOf, isPlainObject, metadataOf, textOf, valueAt } from '../../common/values.js';
import { malformedProblem } from '../../gate/config.js';
import { FORMER_ANNOTATIONS } from '../../gate/migrate/modes.js';
import { type Finding, finding, problemFinding, unknownWaivers } from './finding.js';

/** A finding on how an object is written, with the field that it is about. */
export interface Mistake extends Finding {
  field: Field;
}

const PREFIX = 'pathgate/';
const KNOWN = Object.values(ANNOTATIONS).filter((key) => key.startsWith(PREFIX));
const FORMER: string[] = Object.values(FORMER_ANNOTATIONS);
const PLACEHOLDER = /\{\{|\$\{/;

function nearMiss(field: Field, message: string, fix: string): Mistake {
  return { ...finding('near-miss-annotation', message, fix), field };
}

export function mistakesInApplication(object: unknown): Mistake[] {
  const application = fieldsOf(object);
  return [...keyMistakes(application, []), ...placeholderIn(application)];
}

/** The same for an ApplicationSet, its template, and the templates of its generators. */
export function mistakesInSet(object: unknown): Mistake[] {
  const { metadata, spec } = fieldsOf(object);
  const inTemplates = templatesIn(fieldsOf(spec), ['spec'], GENERATOR_LEVELS).flatMap(([template, at]) => [
    ...keyMistakes(template, at),
    ...typeMistakes(template, at),
  ]);
  const own = fieldsOf(fieldsOf(metadata).annotations);
  const handedOn = fieldsOf(metadataOf(fieldsOf(spec).template).annotations);
  const astray = Object.keys(own)
    .filter(
      (key) =>
        (key.startsWith(PREFIX) || key === ANNOTATIONS.paths) &&
        key !== ANNOTATIONS.waive &&
        handedOn[key] !== own[key],
    )
    .map((key) =>
      nearMiss(
        ['metadata', 'annotations', key],
        `"${clipped(key)}" has no effect under metadata.annotations.`,
        'Move it to spec.template.metadata.annotations.',
      ),
    );
  return [...astray, ...waiverMistakes(own, ['metadata', 'annotations']), ...inTemplates];
}

/** `at` is where the Application, or a template of one, is in its document. */
function keyMistakes(application: Fields, at: Field): Mistake[] {
  const { annotations, labels } = fieldsOf(application.metadata);
  const own = fieldsOf(annotations);
  const home = [...at, 'metadata', 'annotations'];
  const isKnown = (key: string): boolean => (KNOWN as string[]).includes(key);
  const unknown = Object.keys(own)
    .filter((key) => key.startsWith(PREFIX) && !isKnown(key) && !FORMER.includes(key) && !PLACEHOLDER.test(key))
    .map((key) =>
      nearMiss(
        [...home, key],
        `pathgate does not know the annotation "${clipped(key)}", so it has no effect.`,
        `Remove it, or write one of ${KNOWN.join(', ')}.`,
      ),
    );
  const empty = KNOWN.filter((key) => own[key] === null).map((key) =>
    nearMiss([...home, key], `${key} has no value.`, 'Give it one, in quotes if it starts with "#", or remove it.'),
  );
  // A label may repeat an annotation, so that a selector can find the Application.
  const amongLabels = Object.entries(fieldsOf(labels))
    .filter(([key, value]) => isKnown(key) && own[key] !== value)
    .map(([key]) =>
      nearMiss(
        [...at, 'metadata', 'labels', key],
        `"${key}" has no effect as a label.`,
        `Move it to ${home.join('.')}.`,
      ),
    );
  return [...unknown, ...empty, ...amongLabels, ...waiverMistakes(own, home)];
}

function waiverMistakes(annotations: Fields, home: Field): Mistake[] {
  const text = annotations[ANNOTATIONS.waive];
  if (typeof text !== 'string' || PLACEHOLDER.test(text)) return [];
  return unknownWaivers(annotations).map((found) => ({ ...found, field: [...home, ANNOTATIONS.waive] }));
}

/** A template that was never rendered is valid YAML, and would pass for another repository, ref or folder. */
function placeholderIn(application: Fields): Mistake[] {
  const { sources } = fieldsOf(application.spec);
  const places: Field[] = [
    ['spec', 'source'],
    ...(Array.isArray(sources) ? sources : []).map((_, at) => ['spec', 'sources', at]),
  ];
  const fields = [
    ['metadata', 'name'],
    ['metadata', 'namespace'],
    ...places.flatMap((place) => ['repoURL', 'targetRevision', 'path'].map((key) => [...place, key])),
  ];
  const field = fields.find((one) => PLACEHOLDER.test(textOf(valueAt(application, one)) ?? ''));
  if (!field) return [];
  const message = `${field.join('.')} holds a placeholder, which is taken as it is written.`;
  return [{ ...finding('template-not-rendered', message, 'Render the file, and give --apps the output.'), field }];
}

/** Argo CD combines generators two levels deep at most. */
const GENERATOR_LEVELS = 3;

function templatesIn({ template, generators }: Fields, at: Field, levels: number): [Fields, Field][] {
  const inner = (levels > 0 && Array.isArray(generators) ? generators : []).flatMap((generator, index) =>
    Object.entries(fieldsOf(generator)).flatMap(([kind, settings]) =>
      templatesIn(fieldsOf(settings), [...at, 'generators', index, kind], levels - 1),
    ),
  );
  return isPlainObject(template) ? [[template, [...at, 'template']], ...inner] : inner;
}

/** A template may leave fields to a generator or a patch, so only a value of the wrong type counts. */
function typeMistakes(template: Fields, at: Field): Mistake[] {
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

const TYPES: Record<string, string> = {
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** YAML reads an unquoted `{{ x }}` as a mapping whose key is a mapping. */
function isUnquotedTemplate(value: unknown): boolean {
  return isPlainObject(value) && Object.hasOwn(value, String({}));
}

/** Explains a value of the wrong type: what YAML made of it, and how to write it instead. */
export function explainMalformed(object: unknown, malformed: MalformedApplication): Problem {
  const problem = malformedProblem(malformed);
  const wanted = TYPES[/expected (\w+), received/.exec(malformed.cause)?.[1] ?? ''];
  if (!wanted) return problem;
  const [name, value] = [malformed.field.join('.'), valueAt(object, malformed.field)];
  if (value === undefined || value === null) {
    return { ...problem, message: `${name} is missing`, fix: 'add it, or check its spelling and indentation' };
  }
  return {
    ...problem,
    message: `${name} is read as ${typeOf(value)}, and must be ${wanted}`,
    fix: cure(value, wanted),
  };
}

function typeOf(value: unknown): string {
  if (typeof value === 'boolean' || typeof value === 'number') return `the ${typeof value} ${value}`;
  return TYPES[Array.isArray(value) ? 'array' : typeof value] ?? typeof value;
}

function cure(value: unknown, wanted: string): string {
  if (isUnquotedTemplate(value)) return 'render the template first; in an ApplicationSet, put {{ … }} in quotes';
  if (wanted === TYPES.array) return 'start each item with "- "';
  if (wanted === TYPES.object) return 'write "key: value" lines under it, with no "- " and a space after each colon';
  if (wanted !== TYPES.string) return `write ${wanted}, without quotes`;
  if (typeof value === 'boolean') return 'put the value in quotes; without them, off, no, on and yes are booleans too';
  if (typeof value === 'number') return 'put the value in quotes; without them, 1.10 is the number 1.1';
  return 'write the value as one text, in quotes';
}
