import type { MalformedApplication } from '../../core/argocd/application.js';
import { malformedProblem } from '../../core/config/problems.js';
import type { Problem } from '../../core/problem.js';
import { isPlainObject } from '../../core/util/plain-object.js';

const TYPES: Record<string, string> = {
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

export function valueAt(object: unknown, field: readonly (string | number)[]): unknown {
  return field.reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], object);
}

/** YAML reads an unquoted `{{ x }}` as a mapping whose key is a mapping. */
function isUnquotedTemplate(value: unknown): boolean {
  return isPlainObject(value) && Object.hasOwn(value, String({}));
}

/** A wrong type in the words of the person who typed it: what YAML made of the value, and how to write it. */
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
