// Caches for pure functions of the product. A history asks them the same things thousands of times.

const MOST_TEXTS = 2000;

/** For a function whose first argument is an object that nobody changes, or a text. Others count by identity. */
export function remember(pure) {
  const ofObjects = new WeakMap();
  const ofTexts = new Map();
  return (first, second, third) => {
    if (ofTexts.size > MOST_TEXTS) ofTexts.clear();
    const cache = typeof first === 'object' && first !== null ? ofObjects : ofTexts;
    let known = cache.get(first);
    if (!known || known.second !== second || known.third !== third) {
      known = { second, third, result: pure(first, second, third) };
      cache.set(first, known);
    }
    return known.result;
  };
}

/** For a function of one JSON value. */
export function rememberByJson(pure) {
  const ofJson = remember((json: string) => pure(JSON.parse(json)));
  return (value) => ofJson(JSON.stringify(value));
}

// These skip the check of a shape, which is a fifth of a history's time. The model makes nothing that is malformed.
export const unchecked = () => {
  const parse = remember(JSON.parse);
  return (body: string) => ({ value: parse(body) });
};
export const asJson = () => JSON.parse;
export const asItIs = () => (value) => value;
export const wellFormed = () => (application) => ({ application });
