import { memoize } from '../../common/collections.js';
import { type Budget, checkLimit, invalid, quoted, unsupported, within } from './errors.js';
import { execute } from './go-template/execute.js';
import { parseTemplate } from './go-template/parser.js';
import { trimSpace } from './go-template/strings.js';
import { type Dict, type MissingKey, textsAt, type Value } from './value.js';

type Template = (parameters: Dict) => string;

const OPTIONS = new Map<string, MissingKey>([
  ['missingkey=default', 'default'],
  ['missingkey=invalid', 'default'],
  ['missingkey=zero', 'zero'],
  ['missingkey=error', 'error'],
]);

/** Fills in one set's templates, in the style that it chose. Each text is parsed once. */
export class Renderer {
  readonly isGoTemplate: boolean;
  readonly #missingKey: MissingKey = 'default';
  readonly #budget: Budget;
  readonly #templates = new Map<string, Template>();

  constructor(spec: Dict, budget: Budget) {
    this.isGoTemplate = spec.has('goTemplate');
    this.#budget = budget;
    for (const option of this.isGoTemplate ? textsAt(spec, 'goTemplateOptions') : []) {
      this.#missingKey = OPTIONS.get(option) ?? invalid(`goTemplateOptions has the unknown option ${quoted(option)}`);
    }
  }

  text(text: string, parameters: Dict): string {
    this.#budget.spendOnText(text);
    if (!text.includes('{{')) return text;
    const rendered = within(
      () => `the template ${quoted(text)}`,
      () => memoize(this.#templates, text, () => this.#parse(text))(parameters),
    );
    this.#budget.spendOnText(rendered);
    return rendered;
  }

  /** Every key and every text in it is a template of its own. The controller drops entries that are null. */
  dict(dict: Dict, parameters: Dict): Dict {
    const rendered: Dict = new Map();
    for (const [written, item] of dict) {
      if (item === null) continue;
      const [key, value] = [this.text(written, parameters), this.#value(item, parameters)];
      // Go's maps have no order, so the controller could keep either value.
      if (rendered.has(key) && rendered.get(key) !== value) unsupported(`two keys that both become ${quoted(key)}`);
      rendered.set(key, value);
    }
    return rendered;
  }

  #value(value: Value, parameters: Dict): Value {
    if (typeof value === 'string') return this.text(value, parameters);
    this.#budget.spend(4);
    if (Array.isArray(value)) return value.map((item) => this.#value(item, parameters));
    return value instanceof Map ? this.dict(value, parameters) : value;
  }

  #parse(text: string): Template {
    this.#budget.spend(text.length);
    if (!this.isGoTemplate) return plainTemplate(text);
    const nodes = parseTemplate(text);
    return (parameters) => execute(nodes, parameters, this.#missingKey, this.#budget);
  }
}

/** The default style. A name that is not a parameter, or whose value is not text, stays as it is written. */
function plainTemplate(text: string): Template {
  const hasTag = (line: string): boolean => line.includes('{{') && line.includes('}}', line.indexOf('{{') + 2);
  if (!text.split('\n').some(hasTag)) return () => text;
  const parts: { before: string; name: string; written: string }[] = [];
  let at = 0;
  for (let open = text.indexOf('{{'); open !== -1; open = text.indexOf('{{', at)) {
    const close = text.indexOf('}}', open + 2);
    if (close === -1) invalid('"{{" is never closed');
    const written = text.slice(open, close + 2);
    parts.push({ before: text.slice(at, open), name: trimSpace(written.slice(2, -2)), written });
    at = close + 2;
  }
  return (parameters) => {
    let output = '';
    for (const { before, name, written } of parts) {
      const value = parameters.get(name);
      output += before + (name !== '' && typeof value === 'string' ? value : written);
      checkLimit('templateLength', output.length);
    }
    return output + text.slice(at);
  };
}
