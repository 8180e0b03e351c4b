import { memoize } from '../../common/collections.js';
import { checkLimit } from './budget.js';
import { invalid, unsupported, within } from './errors.js';
import { execute } from './go-template/execute.js';
import { parseTemplate } from './go-template/parser.js';
import type { Runtime } from './go-template/signature.js';
import { trimSpace } from './go-template/strings.js';
import { Cursor, keyPlace } from './places.js';
import { type Dict, type MissingKey, StructDict, textsAt, type Value } from './value.js';

type Template = (parameters: Dict) => string;

/** Gives what a text becomes. */
type Fill = (text: string, place: () => string) => string;

/** They cover what is done with a rendered Application, too. */
const STEPS_PER_MAP = 30;
const STEPS_PER_VALUE = 12;

const OPTIONS = new Map<string, MissingKey>([
  ['missingkey=default', 'default'],
  ['missingkey=invalid', 'default'],
  ['missingkey=zero', 'zero'],
  ['missingkey=error', 'error'],
]);

/** Fills in one set's templates, in the style that it chose. Each text is parsed once. `place` names it in a cause. */
export class Renderer {
  readonly isGoTemplate: boolean;
  readonly #runtime: Runtime;
  readonly #templates = new Map<string, Template>();

  constructor(spec: Dict, { budget, edits }: Pick<Runtime, 'budget' | 'edits'>) {
    this.isGoTemplate = spec.has('goTemplate');
    const options = (this.isGoTemplate ? textsAt(spec, 'goTemplateOptions') : []).map(
      (option, at) =>
        OPTIONS.get(option) ?? invalid(`spec.goTemplateOptions[${at}] is none of ${[...OPTIONS.keys()].join(', ')}`),
    );
    this.#runtime = { budget, edits, missingKey: options.at(-1) ?? 'default', patterns: new Map() };
  }

  text(text: string, parameters: Dict, place: () => string): string {
    const { budget } = this.#runtime;
    budget.spendOnText(text);
    if (!text.includes('{{')) return text;
    const rendered = within(place, () => memoize(this.#templates, text, () => this.#parse(text))(parameters));
    budget.spendOnText(rendered);
    return rendered;
  }

  /**
   * Every key and every text in it is a template of its own. The controller takes a struct's fields and a list's items
   * in order, and a map's entries at random.
   */
  dict(dict: Dict, parameters: Dict, place: () => string): Dict {
    if (dict instanceof StructDict) {
      this.#runtime.budget.spend(STEPS_PER_MAP);
      return new Map(
        Array.from(dict, ([key, item]) => [key, this.#field(item, parameters, () => `${place()}.${key}`)]),
      );
    }
    const jobs: (() => string)[] = [];
    const asWritten = this.#filled(dict, place, (text, at) => {
      jobs.push(() => this.text(text, parameters, at));
      return text;
    });
    if (jobs.length === 0) return asWritten;
    const texts = this.inAnyOrder(jobs, place).reverse();
    return this.#filled(dict, place, () => texts.pop() ?? '');
  }

  inAnyOrder(jobs: (() => string)[], place: () => string): string[] {
    return this.#runtime.edits.inAnyOrder(() => `the templates in ${place()}`, jobs);
  }

  #field(value: Value, parameters: Dict, place: () => string): Value {
    this.#runtime.budget.spend(STEPS_PER_VALUE);
    if (typeof value === 'string') return this.text(value, parameters, place);
    if (value instanceof Map) return this.dict(value, parameters, place);
    if (!Array.isArray(value)) return value;
    this.#runtime.budget.spend(2 * STEPS_PER_MAP * value.length);
    return value.map((item, at) => this.#field(item, parameters, () => `${place()}[${at}]`));
  }

  /** The controller drops entries that are null. */
  #filled(dict: Dict, place: () => string, fill: Fill): Dict {
    this.#runtime.budget.spend(STEPS_PER_MAP + dict.size);
    const filled: Dict = new Map();
    for (const [written, item] of dict) {
      if (item === null) continue;
      const key = this.#entry(written, () => `a key of ${place()}`, fill) as string;
      const value = this.#entry(item, () => keyPlace(place(), written), fill);
      // The controller could keep either value.
      if (filled.has(key) && filled.get(key) !== value) unsupported(`two keys that become the same in ${place()}`);
      filled.set(key, value);
    }
    return filled;
  }

  #entry(value: Value, place: () => string, fill: Fill): Value {
    this.#runtime.budget.spend(STEPS_PER_VALUE / 2);
    if (Array.isArray(value)) return value.map((item, at) => this.#entry(item, () => `${place()}[${at}]`, fill));
    if (value instanceof Map) return this.#filled(value, place, fill);
    if (typeof value !== 'string') return value;
    this.#runtime.budget.spendOnText(value);
    return value.includes('{{') ? fill(value, place) : value;
  }

  #parse(text: string): Template {
    this.#runtime.budget.spend(8 * text.length);
    const cursor = new Cursor(text);
    if (!this.isGoTemplate) return cursor.following(() => plainTemplate(text, cursor, this.#runtime));
    const nodes = cursor.following(() => parseTemplate(text, cursor));
    return (parameters) => cursor.following(() => execute(nodes, parameters, cursor, this.#runtime));
  }
}

/** The default style. A name that is not a parameter, or whose value is not text, stays as it is written. */
function plainTemplate(text: string, cursor: Cursor, { budget }: Runtime): Template {
  const hasTag = (line: string): boolean => line.includes('{{') && line.includes('}}', line.indexOf('{{') + 2);
  if (!text.split('\n').some(hasTag)) return () => text;
  const parts: { before: string; name: string; written: string }[] = [];
  let at = 0;
  for (let open = text.indexOf('{{'); open !== -1; open = text.indexOf('{{', at)) {
    cursor.at = open;
    const close = text.indexOf('}}', open + 2);
    if (close === -1) invalid('"{{" is never closed');
    const written = text.slice(open, close + 2);
    parts.push({ before: text.slice(at, open), name: trimSpace(written.slice(2, -2)), written });
    at = close + 2;
  }
  return (parameters) => {
    budget.spend(parts.length);
    let output = '';
    for (const { before, name, written } of parts) {
      const value = parameters.get(name);
      output += before + (name !== '' && typeof value === 'string' ? value : written);
      checkLimit('templateLength', output.length);
    }
    return output + text.slice(at);
  };
}
