import { unsupported } from '../errors.js';
import { type TemplateFunction, takes, weighing } from './signature.js';
import { inCase } from './strings.js';

const lower = (text: string): string => inCase(text, 'toLowerCase');
const upper = (text: string): string => inCase(text, 'toUpperCase');

export const CASE_FUNCTIONS: Record<string, TemplateFunction> = {
  lower: weighing(8, takes(['text'], lower)),
  upper: weighing(8, takes(['text'], upper)),
  title: byWords((text) => text.replace(/(?<=^|[^\w\x80-\u{10ffff}]|\p{White_Space})./gsu, upper)),
  untitle: byWords((text) => text.replace(/(?<=^|\p{White_Space})./gsu, lower)),
  swapcase: byWords((text) => text.replace(/(\p{Lu})|\p{Ll}/gu, (letter, big) => (big ? lower : upper)(letter))),
  camelcase: byWords(pascalCase),
  snakecase: byWords((text) => joinedWords(text, '_')),
  kebabcase: byWords((text) => joinedWords(text, '-')),
};

/** Go has rules of their own for letters with a third case, for Georgian, and for East Asian scripts. */
const UNUSUAL = /[\p{Lt}\u01c4-\u01cc\u01f1-\u01f3\p{Script=Georgian}\u3400-\u{10ffff}]/u;

function byWords(change: (text: string) => string): TemplateFunction {
  return weighing(
    48,
    takes(['text'], (text) => (UNUSUAL.test(text) ? unsupported('the case of words in this script') : change(text))),
  );
}

const CONNECTOR = /[-_\p{White_Space}]/u;
const CONNECTORS = new RegExp(CONNECTOR, 'gu');
const WORD = /([-_\p{White_Space}]?)([^-_\p{White_Space}])(\p{Lu}*)([^-_\p{White_Space}]*)/gu;

/** One connector goes from before each word but the first. Capitals that follow a word's own capital are lowered. */
function pascalCase(text: string): string {
  const start = [...text].findIndex((character) => !CONNECTOR.test(character));
  // Go writes the last character of such a text twice.
  if (start === -1) return text + text.slice(-1);
  const words = text
    .slice(start)
    .replace(
      WORD,
      (_, __, first: string, capitals: string, rest: string) =>
        upper(first) + (/\p{Lu}/u.test(first) ? lower(capitals) : capitals) + rest,
    );
  return text.slice(0, start) + words;
}

const KINDS = ['connector', 'punctuation', 'capital', 'small', 'number', 'other'] as const;
type Kind = (typeof KINDS)[number] | undefined;

/** One group for each kind. In `HTTPServer`, the last capital belongs to the second word. */
const RUN =
  /([-_\p{White_Space}]+)|(\p{P}+)|(\p{Lu}[^\P{L}\p{Lu}]+|\p{Lu}+(?![^\P{L}\p{Lu}]))|([^\P{L}\p{Lu}]+)|(\p{N}+)|([^\p{White_Space}\p{L}\p{N}\p{P}]+)/gu;

/** A number ends the word before it, unless small letters follow: `Bld4Floor3rd` gives `bld4_floor_3rd`. */
function joinedWords(text: string, connector: string): string {
  const runs = Array.from(text.matchAll(RUN), (match) => ({
    text: match[0],
    kind: KINDS[match.indexOf(match[0], 1) - 1],
  }));
  const divides = (kind: Kind): boolean => kind === undefined || kind === 'connector' || kind === 'punctuation';
  let output = '';
  let isInNumber = false;
  for (const [at, { text: run, kind }] of runs.entries()) {
    const [before, after] = [runs[at - 1]?.kind, runs[at + 1]?.kind];
    const goesOn: boolean = isInNumber && (kind === 'small' || kind === 'number');
    const isSuffix = kind === 'number' && after !== 'small';
    if (!goesOn && !isSuffix && !divides(before) && !divides(kind)) output += connector;
    isInNumber = goesOn || kind === 'number';
    if (kind === 'connector') output += run.replace(CONNECTORS, connector);
    else output += kind === 'capital' ? lower(run) : run;
  }
  return output;
}
