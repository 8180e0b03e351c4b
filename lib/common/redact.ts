// The one redaction. Argo CD, Helm, kustomize and the API server quote their input when they fail, so what they quote
// is hidden unless it is known to be a name. Whatever is not closed is hidden to the end of the text.

import { clipped } from './text.js';
import { fieldsOf, nodesOf } from './values.js';

export const HIDDEN = '***';
/** A cause can come after a whole Pod template. */
const LONGEST_READ = 20_000;

/** Its first words name the program. An argument can hold the closing text, so the last one counts. */
const COMMAND = /^([^`]*)`([\w./-]{0,100}(?:(?<=helm|kustomize|git) [a-z]{1,20})?)(.*)` failed /s;

/** Where a tool prints its input without quotes. */
const UNQUOTED = [
  /(failed to (?:parse|execute go) template )(?:.*(?=: template: )|.*)/s,
  /(with config: )(?:`.*`(?=: )|`.*)/s,
  /(literal sources |invalid utf8 bytes |can't iterate over ).*/s,
  // Jsonnet goes on to the line at fault, and a shell traces its commands with a plus.
  /(evaluate jsonnet .{0,500}\n)[\s\S]+/,
  /((?:^|status \d+: )\++ ).*/gm,
];

/** To the closing quote. kustomize nests its errors in `err='…'`, and JSON in single quotes is left to `DATA`. */
const QUOTED = /(?<=^|[\s([{,:=])(?<!err=)(?!'\{)(["'`])((?:\\.|.)*?)(?:\1(?=[\s)\]},:;.]|$)|$)/gs;
const NAME = /^(?:<path to cached source>)?[\w./:@*?=&+-]{1,300}$/;
const BEFORE_NAME =
  /\b(?:at|on|in|from|like|access|repository|resolve|project|executing|jsonnet|patching|field|kind|version|group|resource|namespace|webhook|policy|binding|User|Object|Get|Post|application|\w+Policy) $/;
const AFTER_NAME = /^ (?:is invalid|is forbidden|not found|already exists|exceeded|has timed out)/;

/** A password can hold a slash or a space, and cleaning a path turns `://` into `:/`. */
const URL_USER = /(:\/\/?)(?:(?!:\/).)*@(?!sha256:)/g;
const URL_QUERY = /(:\/(?:(?!:\/)[^\s?])*\?|\w\?(?=[\w-]{1,40}=))\S*[^\s'":,]/g;

const DATA: [RegExp, string][] = [
  // `user:password@host` with no scheme, and a URL that was cut off in its password.
  [/(?<![^\s'"(])[^\s'"(:@/]+:[^\s@/]+@(?!sha256:)/g, `${HIDDEN}@`],
  [/(:\/\/)[^\s/:@[]+:(?![\d*]+(?!\w))[^\s/@]+/g, `$1${HIDDEN}`],
  // JSON, and Go's own print of maps, structs and lists. A list of the API server's causes is none of these.
  [/\{(?:.*\}|.*)/s, HIDDEN],
  [/(?:\bmap|(?<=[\s=])(?<!is invalid: |attempt to ))\[(?:.*\]|.*)/s, HIDDEN],
  [/(?<=\w)(?<!\berr|\bKind|\bResource|\[name)=\S+/g, `=${HIDDEN}`],
  [/((?:passw(?:or)?d|token|api.?key)["']?: |Bearer )\S+/gi, `$1${HIDDEN}`],
];

/** The fields of a source or an ApplicationSet that hold values, as opposed to names. */
const VALUE_FIELDS = ['value', 'valuesObject', 'string', 'array', 'map', 'commonAnnotations', 'elements'];
/** The same as a text of YAML, whose keys are no secret. */
const YAML_FIELDS = ['values', 'patch', 'elementsYaml', 'templatePatch'];
/** What parts the values in YAML or JSON: a key or a line's end, and perhaps a quote, a comma, a comment or a dash. */
const BETWEEN_VALUES = /(?<![\w.-])[\w.-]+(?:":|'?:(?=\s|$))|\n/;
const BETWEEN_ITEMS = /[",]| #|(?<!\S)- /;
/** The letter of an escape is no part of the word after it. */
const WORD = /(?<!\\(?=[nrt]))[\p{L}\p{N}]+/gu;
const TOKEN = /[^\s"'()[\]<>:,./@?=…]+/g;
/** `false` and a port's number are in every chart's values. */
const SHORTEST_SECRET = 6;

/**
 * Another program's message, fit to be stored, logged, posted or printed, and cut to length. `given` has the values for a
 * chart, a patch or a plugin that it may repeat. Never write the result in its original's place.
 */
export function redacted(message: string, given?: unknown): string {
  const [command, before, program, args = ''] = message.includes('` failed ') ? (COMMAND.exec(message) ?? []) : [];
  let text = command ? `${before}${program} failed ${message.slice(command.length)}` : message;
  text = clipped(text, LONGEST_READ);
  for (const pattern of UNQUOTED) text = text.replace(pattern, `$1${HIDDEN}`);
  // The arguments also have the parameters of `.argocd-source.yaml`.
  const value = args.split(/ (?=--|<api )/).flatMap((arg) => /^--set\S* [^=]*=(.*)/s.exec(arg)?.[1] ?? []);
  text = withoutUrlSecrets(hiding([given, { value }])(text).replace(QUOTED, unlessName));
  for (const [pattern, replacement] of DATA) text = text.replace(pattern, replacement);
  return clipped(text.replace(TOKEN, unlessPlain).trim());
}

/** Hides the user, the password and the query of each URL in a text. */
export function withoutUrlSecrets(text: string): string {
  return text.replace(URL_USER, `$1${HIDDEN}@`).replace(URL_QUERY, `$1${HIDDEN}`);
}

/**
 * Gives the function that hides the values of `given` in any text. It goes by words, since each tool escapes the rest
 * in its own way. A word of a longer value is hidden only beside its neighbour there, so that a sentence among the
 * values does not hide all that a message says.
 */
export function hiding(given: unknown): (text: string) => string {
  const known = new Set<string>();
  for (const value of valuesIn(given)) {
    const words = value.match(WORD) ?? [];
    if (words.length === 1) known.add(words.join());
    for (const [at, word] of words.slice(1).entries()) known.add(`${words[at]} ${word}`);
  }
  return (text) => {
    const words = text.match(WORD) ?? [];
    let at = -1;
    return text.replace(WORD, (word) => {
      at++;
      const isValue = [word, `${words[at - 1] ?? ''} ${word}`, `${word} ${words[at + 1] ?? ''}`].some((one) =>
        known.has(one),
      );
      return isValue ? HIDDEN : word;
    });
  };
}

function unlessName(quoted: string, _quote: string, inside: string, at: number, text: string): string {
  const end = at + quoted.length;
  const isIntroduced =
    BEFORE_NAME.test(text.slice(Math.max(at - 40, 0), at)) || AFTER_NAME.test(text.slice(end, end + 40));
  return isIntroduced && NAME.test(inside) ? quoted : HIDDEN;
}

/** Each whole, in its parts, and as a chart would put it into a Secret. */
function valuesIn(given: unknown): string[] {
  const nodes = nodesOf(given).map(fieldsOf);
  const textsIn = (fields: string[]): string[] =>
    nodesOf(nodes.flatMap((node) => fields.map((field) => node[field]))).flatMap((value) =>
      typeof value === 'string' || typeof value === 'number' ? `${value}` : [],
    );
  const whole = textsIn(VALUE_FIELDS);
  const lines = [...whole, ...textsIn(YAML_FIELDS)].flatMap((text) => text.split(BETWEEN_VALUES));
  const parts = [...new Set(lines)].flatMap((line) => [line, ...new Set(line.split(BETWEEN_ITEMS))]);
  return [...new Set([...whole, ...parts.map((part) => part.trim().replace(/^'(.*)'$/, '$1'))])]
    .filter((value) => value.length >= SHORTEST_SECRET)
    .flatMap((value) => [value, Buffer.from(value).toString('base64')]);
}

/**
 * The last net, for a chart or a plugin that prints a secret from a file: hides a token that mixes letters and digits,
 * and the rest of one that is hidden in part. Names of files, hosts and resources have digits too, but short words.
 */
function unlessPlain(token: string, at: number, text: string): string {
  const isName =
    /[/"'.]/.test(text.charAt(at - 1)) || /^(?:[/"']|\.\w)/.test(text.slice(at + token.length, at + token.length + 2));
  const isMixed = (part: string): boolean =>
    part.length >= (isName ? 16 : 7) && /\d/.test(part) && /[a-z]/i.test(part) && !/^v\d+[a-z]+\d+$/.test(part);
  return token.includes(HIDDEN) || (isName ? token.split(/[-_]/) : [token]).some(isMixed) ? HIDDEN : token;
}
