// Kubernetes label selectors, in their text form and their object form.

import { z } from 'zod';

const NAME = String.raw`[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?`;
const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const DNS_NAME = String.raw`${DNS_LABEL}(?:\.${DNS_LABEL})*`;

export const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${DNS_NAME}$`);
export const LABEL_KEY = new RegExp(`^(?:(?=[^/]{1,253}/)${DNS_NAME}/)?${NAME}$`);
export const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);

const labelKey = z
  .string()
  .regex(
    LABEL_KEY,
    'a label key is up to 63 letters, digits, "-", "_" or ".", after an optional prefix such as "example.com/"',
  );

const labelValue = z
  .string('a label value must be text; put it in quotes')
  .regex(
    LABEL_VALUE,
    'a label value is up to 63 letters, digits, "-", "_" or ".", and starts and ends with a letter or a digit',
  );

const requirement = z
  .strictObject({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).optional(),
  })
  .refine(({ operator, values = [] }) => (operator === 'In' || operator === 'NotIn') === values.length > 0, {
    message: 'In and NotIn need at least one value, and Exists and DoesNotExist take none',
    path: ['values'],
  });

/** Kubernetes' object form. It is strict, because a misspelt key would leave a selector that selects everything. */
export const labelSelectorSchema = z.strictObject({
  matchLabels: z.record(labelKey, labelValue).optional(),
  matchExpressions: z.array(requirement).optional(),
});

export type LabelSelector = z.infer<typeof labelSelectorSchema>;
type Requirement = z.infer<typeof requirement>;

/** Reads the form that `kubectl --selector` takes. An empty text selects everything. */
export function parseSelector(text: string): { selector: LabelSelector } | { error: string } {
  if (text.trim() === '') return { selector: {} };
  const matchLabels = new Map<string, string>();
  const matchExpressions: Requirement[] = [];
  for (const term of splitTerms(text)) {
    const written = parseTerm(term);
    if (!written) {
      return {
        error: `${JSON.stringify(term)} is not a requirement; write a=b, a!=b, a in (x,y), a notin (x,y), a or !a`,
      };
    }
    const checked = requirement.safeParse(written);
    if (!checked.success) return { error: `${JSON.stringify(term)}: ${checked.error.issues[0]?.message}` };
    const { key, operator, values: [value] = [] } = written;
    const isEquality = operator === 'In' && term.includes('=');
    if (isEquality && value !== undefined && !matchLabels.has(key)) matchLabels.set(key, value);
    else matchExpressions.push(written);
  }
  return {
    selector: {
      ...(matchLabels.size > 0 && { matchLabels: Object.fromEntries(matchLabels) }),
      ...(matchExpressions.length > 0 && { matchExpressions }),
    },
  };
}

/** Splits at the commas that are outside brackets. */
function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let inBrackets = false;
  for (const piece of text.split(',')) {
    terms.push(inBrackets ? `${terms.pop()},${piece}` : piece);
    inBrackets = (inBrackets || piece.includes('(')) && !piece.includes(')');
  }
  return terms.map((term) => term.trim());
}

function parseTerm(term: string): Requirement | undefined {
  const [, negation, key, rest] = /^(!\s*)?([^\s!=(),]+)\s*(.*)$/s.exec(term) ?? [];
  if (key === undefined || rest === undefined) return undefined;
  if (rest === '') return { key, operator: negation ? 'DoesNotExist' : 'Exists' };
  if (negation) return undefined;
  const [, sign, value] = /^(!=|==?)\s*(.*)$/s.exec(rest) ?? [];
  if (value !== undefined) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  const [, word, list] = /^(in|notin)\s*\((.*)\)$/s.exec(rest) ?? [];
  if (list === undefined) return undefined;
  return { key, operator: word === 'in' ? 'In' : 'NotIn', values: list.split(',').map((item) => item.trim()) };
}

export function selects(selector: LabelSelector, labels: Record<string, string> | undefined): boolean {
  const labelled = (key: string): string | undefined =>
    labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labelled(key) === value) &&
    (selector.matchExpressions ?? []).every((expression) => meets(expression, labelled(expression.key)))
  );
}

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (operator === 'Exists') return value !== undefined;
  if (operator === 'DoesNotExist') return value === undefined;
  const listed = value !== undefined && values.includes(value);
  return operator === 'In' ? listed : !listed;
}

/** The reverse of `parseSelector`. */
export function formatSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const terms = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'In' || operator === 'NotIn') return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...terms].join(',');
}
