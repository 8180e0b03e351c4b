import { SUPPORTED_FUNCTIONS } from '../../lib/analysis/expansion/go-template/functions.js';
import { directories, files, go, matrix, merge, plain } from '../cluster/argocd/expansion/case.js';
import { TEMPLATES } from '../cluster/argocd/expansion/templates.js';
import { COSTLY_SETS } from './costly-sets.js';
import { expandCase, type SetCase } from './set-case.js';

/** Stands for a secret. With its "=", no cut or join can make a name of it. */
const MARKER = '=hunter2=';
const IS_LEAKED = /=hunter2|hunter2=/i;

const FUNCTIONS = [...SUPPORTED_FUNCTIONS];
const SHAPES = Object.values(COSTLY_SETS);
const KEYS = ['a', 'b', 'name', 'values', 'path', 'a.b', '__proto__', '<<', '1', '$patch'];
const TEXTS = [
  ...['', 'a', 'Ab_c 1', 'é😀', '1', '010', 'v1.2.3-rc.1', '>=1 || ^2.x', '%s %d', '(a|b)*', '\\pL+', '(', 'a/../b'],
  ...['a: [1]', '{"a": 1}', '- a', 'a\n\tb', '\ud800', '\0'],
  ...[MARKER, `a: *${MARKER}`, `a: !${MARKER} b`, `(${MARKER}`, `https://me:${MARKER}@host/a`, `%${MARKER}`],
];
const FRAGMENTS = [
  ...['{{', '}}', '{{-', '-}}', '{{ end }}', '{{ else }}', '/*', '*/', ':=', '- ', ': ', '<<: ', '&a ', '*a', '---\n'],
  ...'()|"`\'\\$.,\n\t[]{}#!?%*',
  MARKER,
];
const METHODS = ['Major', 'Prerelease', 'Original', 'IncPatch', 'Compare', 'SetMetadata'];

/** Makes sets from a grammar, and damages some of their parts. */
class Maker {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  setCase(): SetCase {
    if (this.#chance(0.02)) return this.#pick(SHAPES)(Math.floor(10 ** (1 + this.#below(400) / 100)));
    const style = this.#chance(0.85) ? go : plain;
    const text = (): string => (style === go ? this.#template() : this.#damaged('{{name}}-{{ a.b }}'));
    const spec = style(
      this.#several(2, () => this.#generator(0), 1),
      {
        name: this.#pick(['app', '{{ toJson . | sha1sum }}', text()]),
        shows: this.#several(2, text),
        ...(this.#chance(0.3) && { app: { source: { helm: { values: text(), valuesObject: this.#map(1) } } } }),
        ...(this.#chance(0.1) && { metadata: { labels: { [this.#pick(['a', text()])]: this.#pick(TEXTS) } } }),
        ...(this.#chance(0.15) && { templatePatch: this.#damaged(`spec:\n  source:\n    path: "a${text()}"\n`) }),
        ...(this.#chance(0.2) && { goTemplateOptions: [`missingkey=${this.#pick(['zero', 'error', MARKER])}`] }),
      },
    );
    const texts = { 'apps/a/c.yaml': this.#yaml(this.#map(0)), 'apps/b/c.yaml': this.#yaml([this.#map(0)]) };
    return {
      spec: this.#chance(0.05) ? this.#misshapen(spec) : spec,
      texts: { ...texts, link: this.#pick(['apps/a/c.yaml', 'link', '../a', 'apps']) },
      kinds: { link: 'symlink' },
    };
  }

  #generator(depth: number): object {
    const child = (): object => this.#generator(depth + 1);
    const paths = (): string[] =>
      this.#several(2, () => this.#damaged(this.#pick(['apps/*', '*.yaml', '*', '!apps/[b]*', '{{ .a }}'])), 1);
    const generator = this.#pick([
      () => ({ list: { elements: this.#several(3, (at) => ({ ...this.#map(0), name: `n${at}` })) } }),
      () => ({ list: { elements: [{ name: 'n0', a: this.#map(1), b: this.#map(1) }] } }),
      () => ({ list: { elementsYaml: this.#chance(0.7) ? this.#yaml([this.#map(0)]) : this.#template() } }),
      () => files(paths(), this.#chance(0.3) ? { values: { a: this.#template() } } : {}),
      () => directories(paths(), this.#chance(0.3) ? { pathParamPrefix: this.#pick(TEXTS) } : {}),
      ...(depth < 2 ? [() => matrix(child(), child()), () => merge([this.#pick(KEYS)], child(), child())] : []),
    ])();
    if (!this.#chance(0.1)) return generator;
    const operator = this.#pick(['NotIn', 'NotIn', 'Exists', MARKER]);
    return { ...generator, selector: { matchExpressions: [{ key: this.#pick(KEYS), operator, values: [MARKER] }] } };
  }

  #template(): string {
    const text = this.#chance(0.2) ? this.#pick(TEMPLATES) : `{{ $v := dict "a" .a }}${this.#nodes(0)}`;
    return this.#damaged(text);
  }

  #nodes(depth: number): string {
    const body = (): string => (depth < 3 ? this.#nodes(depth + 1) : 'a');
    const node = (): string =>
      this.#pick([
        () => this.#pick(TEXTS),
        () => `{{ ${this.#call(0)} }}`,
        () => `{{ ${this.#operand(0)} | ${this.#call(1)} }}`,
        () => `{{ $v = ${this.#operand(0)} }}`,
        () => `{{ ${this.#pick(['if', 'with'])} ${this.#operand(0)} }}${body()}{{ else }}${body()}{{ end }}`,
        () => `{{ range $k, $v := ${this.#pick(['$', '.a', '(until 3)', this.#operand(0)])} }}${body()}{{ end }}`,
      ])();
    return this.#several(2, node, 1).join('');
  }

  #call(depth: number): string {
    const [any, text] = [() => this.#operand(depth + 1), () => JSON.stringify(this.#pick(TEXTS))];
    const map = (): string =>
      this.#pick(['$', '$v', '$.a', '$.b', '$.values', '(dict)', '(deepCopy $)', '(dict "a" $v)']);
    return this.#pick([
      () => [this.#pick(FUNCTIONS), ...this.#several(3, any)].join(' '),
      () => [this.#pick(FUNCTIONS), ...this.#several(3, text, 1)].join(' '),
      () => `${this.#pick(['merge', 'mergeOverwrite'])} ${map()} ${map()} ${map()}`,
      () => `set ${map()} ${JSON.stringify(this.#pick(KEYS))} ${this.#pick([map, any])()}`,
      () => `${this.#pick(['toYaml', 'toJson', 'print', 'default 1', 'list', 'deepCopy'])} ${any()}`,
      () => `(semver "1.2").${this.#pick(METHODS)} ${this.#several(1, any).join('')}`,
    ])();
  }

  #operand(depth: number): string {
    return this.#pick([
      () => this.#pick(['.', '$', '$v', '.a', '$.a.b', '$.name', '$.path.segments', '$.values', '(semver "1")']),
      () => this.#pick(['0', '1', '-1', '3', '1.5', 'true', 'nil', '999999999999999999', '-999999999999999999']),
      () => JSON.stringify(this.#pick(TEXTS)),
      () => (depth < 3 ? `(${this.#call(depth)})` : '1'),
    ])();
  }

  #map(depth: number): object {
    return Object.fromEntries(this.#several(3, () => [this.#pick(KEYS), this.#value(depth + 1)]));
  }

  #value(depth: number): unknown {
    return this.#pick([
      () => this.#pick(TEXTS),
      () => this.#pick([null, true, false, 0, 1.5, 1e21, MARKER]),
      ...(depth < 3 ? [() => this.#map(depth), () => this.#several(2, () => this.#value(depth + 1))] : []),
    ])();
  }

  #yaml(value: object): string {
    const json = JSON.stringify(value, null, this.#below(2));
    const block = `a: &a\n  b: ${MARKER}\nb:\n  <<: *a\n  c: |\n    ${MARKER}\nname: n0\n`;
    return this.#damaged(this.#chance(0.7) ? json : block);
  }

  #damaged(text: string): string {
    if (!this.#chance(0.12)) return text;
    const start = this.#below(text.length + 1);
    const fragment = this.#pick(FRAGMENTS).repeat(this.#chance(0.1) ? 10 ** this.#below(6) : 1);
    return text.slice(0, start) + fragment + text.slice(start + this.#below(3));
  }

  /** Puts a value of any type in some places. */
  #misshapen(spec: object): object {
    return JSON.parse(JSON.stringify(spec), (key, value) => (key && this.#chance(0.05) ? this.#value(1) : value));
  }

  #several<Item>(most: number, make: (at: number) => Item, fewest = 0): Item[] {
    return Array.from({ length: fewest + this.#below(most - fewest + 1) }, (_, at) => make(at));
  }

  #pick<Item>(items: Item[]): Item {
    return items[this.#below(items.length)] as Item;
  }

  #chance(share: number): boolean {
    return this.#below(1000) < share * 1000;
  }

  /** A counter, mixed so that neighbouring seeds give unrelated cases. */
  #below(bound: number): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) % bound;
  }
}

const caseOf = (seed: number): SetCase => new Maker(seed).setCase();

/** ApplicationSets and their templates. Each must give Applications, or causes that quote nothing. */
export const templates = {
  name: 'templates',
  async run(seed: number): Promise<void> {
    const { applications, notExpanded } = await expandCase(caseOf(seed));
    // Throws if one of the engine's own values, such as a bigint, got out.
    JSON.stringify(applications);
    for (const { cause } of notExpanded) {
      if (IS_LEAKED.test(cause)) throw new Error(`A cause quotes a secret: ${cause}`);
      if (/\[object |\bundefined\b|\bNaN\b|call stack/.test(cause)) throw new Error(`A cause is garbled: ${cause}`);
    }
  },
};
