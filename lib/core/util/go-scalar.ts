// kubectl and Argo CD read YAML 1.1, with Go's numbers.

type Scalar = string | number | boolean | null;

const WORDS = new Map<string, Scalar>([
  ...spellings('y yes on true', true),
  ...spellings('n no off false', false),
  ...spellings('~ null', null),
]);

function spellings(words: string, value: Scalar): [string, Scalar][] {
  return words
    .split(' ')
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value]);
}

/** What a scalar without quotes means. `1.2.3` stays text, as does the short SHA `1234e567`, which is too large. */
export function plainScalar(text: string): Scalar {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (/^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/.test(text)) return Number.NaN;
  if (!/^(?:[-+\d]|\.\d)/.test(text)) return text;
  const [, sign, digits = ''] = /^([-+]?)(.*)$/s.exec(text.replaceAll('_', '')) ?? [];
  const isWhole = /^0(?:x[\da-f]{1,16}|o?[0-7]{1,21}|b[01]{1,64})$/i.test(digits);
  if (!isWhole && !/^(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i.test(digits)) return text;
  const size = Number(isWhole ? digits.replace(/^0(?=\d)/, '0o') : digits);
  if (!Number.isFinite(size) || (isWhole && sign !== '' && size > 2 ** 63)) return text;
  // Only a float has a negative zero.
  return sign === '-' && (size !== 0 || (!isWhole && /[.e]/i.test(digits))) ? -size : size;
}
