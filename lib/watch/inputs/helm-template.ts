import { allTexts } from '../../common/values.js';
import { type Parser, parseDocuments, YAML_STEPS } from './file-tree.js';
import { actionsOf, stringOf } from './template-actions.js';
import {
  ANY_FILE,
  constant,
  either,
  type FileUse,
  FUNCTIONS,
  onlyText,
  UNKNOWN,
  useOf,
  type Value,
} from './template-values.js';

// What a text would ask of `.Files` if it ran as a template. It follows names and `.Files` itself through variables,
// pipes and blocks. Where `.Files` goes out of sight, as into a function or a named template, any file may be read.

/** What a text does when it runs as a template. */
export interface Template {
  uses: FileUse[];
  callsTpl: boolean;
  includes: string[];
  defines: string[];
}

const FILES: Value = { ...UNKNOWN, is: 'files' };
const ROOT: Value = { ...UNKNOWN, is: 'root' };
const READS_ONE = ['Get', 'GetBytes', 'Lines'];
const OPENS_BLOCK = ['if', 'with', 'range', 'define', 'block'];
const DEEPEST = 100;

/** The template is too intricate, or not valid. */
class LostTrack extends Error {}

interface Block {
  dot: Value;
  variables: Map<string, Value>;
}

class Tracker {
  readonly uses = new Map<string, FileUse>();
  readonly #blocks: Block[] = [{ dot: ROOT, variables: new Map([['$', ROOT]]) }];
  /** A loop can change these after the place where they are read. */
  readonly #unsteady: ReadonlySet<string>;
  /** Of the present action, reversed. */
  #tokens: string[] = [];
  /** Keeps the work in proportion to the text. */
  #valuesLeft: number;

  constructor(actions: string[][], length: number) {
    this.#unsteady = assignedInLoops(actions);
    this.#valuesLeft = 10_000 + length / 4;
    for (const action of actions) {
      this.#tokens = action.toReversed();
      if (this.#take('end')) this.#blocks.pop();
      else this.#action();
      const depth = this.#blocks.length;
      if (this.#tokens.length > 0 || depth === 0 || depth > DEEPEST) throw new LostTrack();
    }
  }

  #action(): void {
    const isElse = this.#take('else');
    const own = isElse ? this.#blocks.at(-1) : undefined;
    if (own) own.dot = this.#blocks.at(-2)?.dot ?? UNKNOWN;
    // A variable that the block's body declared has ended, and one of its pipeline lives on. This could be either.
    for (const name of own?.variables.keys() ?? []) this.#blur(name);

    const word = this.#take(...OPENS_BLOCK, 'template');
    if (word === undefined || word === 'template' || word === 'block') {
      if (word) this.#tokens.pop();
      this.#lose(this.#tokens.length > 0 ? this.#statement() : UNKNOWN);
    }
    if (word === undefined || word === 'template') return;
    const block = own ?? { dot: this.#dot(), variables: new Map() };
    if (!own) this.#blocks.push(block);
    if (word === 'define' || word === 'block') {
      this.#tokens = [];
      block.variables.set('$', UNKNOWN);
      block.dot = UNKNOWN;
    } else {
      const value = word === 'range' ? this.#range() : this.#pipeline();
      if (word !== 'if') block.dot = value;
    }
  }

  /** What it prints. */
  #statement(): Value {
    const isSilent = /^:?=$/.test(this.#tokens.at(-2) ?? '');
    const value = this.#pipeline();
    return isSilent ? UNKNOWN : value;
  }

  /** Gives an item. */
  #range(): Value {
    const count = this.#tokens.at(-2) === ',' ? 4 : /^:?=$/.test(this.#tokens.at(-2) ?? '') ? 2 : 0;
    const [sign, itemName, , keyName] = this.#tokens.splice(this.#tokens.length - count);
    const from = this.#pipeline(true);
    this.#lose(from);
    const item = this.#counted(either(from.items), from.items?.length);
    if (keyName) this.#assign(keyName, sign, from.keys ?? UNKNOWN);
    if (itemName) this.#assign(itemName, sign, item);
    return item;
  }

  /** A map can be changed later, so one is followed only where `isRanged` over at once. */
  #pipeline(isRanged = false, depth = 0): Value {
    if (depth > DEEPEST) throw new LostTrack();
    const [sign, name] = /^:?=$/.test(this.#tokens.at(-2) ?? '') ? this.#tokens.splice(-2) : [];
    let value = this.#command([], isRanged, depth);
    while (this.#take('|')) value = this.#command([value], false, depth);
    if (name) this.#assign(name, sign, value);
    return value;
  }

  #assign(name: string, sign: string | undefined, value: Value): void {
    const { variables } = (sign === ':=' ? this.#blocks.at(-1) : this.#blockOf(name)) ?? {};
    const old = sign === ':=' ? [] : [this.#variable(name)];
    if (old.length > 0 || this.#unsteady.has(name)) this.#lose(value, ...old);
    variables?.set(name, this.#unsteady.has(name) ? UNKNOWN : this.#counted(either([value, ...old])));
  }

  #command(piped: Value[], isRanged: boolean, depth: number): Value {
    const word = /^[a-z]/i.test(this.#tokens.at(-1) ?? '') ? this.#tokens.pop() : undefined;
    const head = word === undefined ? this.#operand(isRanged, depth) : undefined;
    const given: Value[] = [];
    while (/^[^|)]/.test(this.#tokens.at(-1) ?? '')) given.push(this.#operand(false, depth)([]));
    const all = [...given, ...piped];
    const size = all.reduce((sum, { texts, items = [] }) => sum + texts.length + items.length, 0);
    return this.#counted(head ? head(all) : this.#call(word ?? '', all, isRanged), size);
  }

  /** Its last field may be a method, so it waits for the arguments. */
  #operand(isRanged: boolean, depth: number): (given: Value[]) => Value {
    const token = this.#tokens.pop() ?? '';
    const text = stringOf(token);
    // It may be run later, by `tpl`.
    if (/^["`]/.test(token) && token.includes('.Files')) this.#use(UNKNOWN);
    if (!/^[.$(]/.test(token)) return () => (text === undefined ? UNKNOWN : constant(text));

    const inner = token === '(' ? this.#pipeline(isRanged, depth + 1) : undefined;
    const [start = '', ...fields] = (inner ? (this.#tokens.pop() ?? '') : token).split('.');
    if (inner && start !== ')') throw new LostTrack();
    const base = inner ?? (start === '' ? this.#dot() : this.#variable(start));
    return (given) => {
      const last = fields.length - 1;
      return fields.reduce((of, field, at) => (field ? this.#field(of, field, at === last ? given : []) : of), base);
    };
  }

  #field(of: Value, field: string, given: Value[]): Value {
    if (of.is !== 'files')
      return field === 'Files' ? FILES : this.#lose(given.find(({ is }) => is === 'files') ?? UNKNOWN);
    const [name = UNKNOWN] = given;
    if (field !== 'Glob')
      return this.#use(READS_ONE.includes(field) || field.startsWith('As') ? name : constant(field));
    const keys: Value = { texts: name.texts.map(([how, text]) => [how === 'name' ? 'glob' : 'computed', text]) };
    return { ...this.#use(keys), keys };
  }

  #call(word: string, given: Value[], isRanged: boolean): Value {
    const [first = UNKNOWN, ...keys] = given;
    if (word === 'index' || word === 'get') {
      return keys.reduce((of, key) => {
        if (of.is === 'files') return this.#use(key);
        if (key.texts.some(([, text]) => text === 'Files')) return FILES;
        return this.#counted(either(of.items), of.items?.length);
      }, first);
    }
    for (const [at, value] of given.entries()) {
      // Under its own name in another map, it is still followed wherever that is read.
      const keepsName = (word === 'dict' || word === 'set') && onlyText(given[at - 1]) === 'Files';
      if (!keepsName) this.#lose(value);
      const isTakenOut = (word === 'dig' || word === 'pluck') && onlyText(value) === 'Files';
      if (isTakenOut || (value.is === 'root' && /^(must)?to\w*(json|yaml)/i.test(word))) this.#use(UNKNOWN);
    }
    if (word !== 'dict' || !isRanged) return FUNCTIONS.get(word)?.(given) ?? UNKNOWN;
    const [names, items] = [0, 1].map((side) => given.filter((_, at) => at % 2 === side));
    return { ...UNKNOWN, keys: either(names), items };
  }

  #use({ texts }: Value): Value {
    for (const use of texts.map(useOf)) this.uses.set(use.join(), use);
    return UNKNOWN;
  }

  /** For values that go where they cannot be followed. */
  #lose(...values: Value[]): Value {
    return values.some(({ is }) => is === 'files') ? this.#use(UNKNOWN) : UNKNOWN;
  }

  #counted(value: Value, inputs = 1): Value {
    const characters = value.texts.reduce((sum, [, text]) => sum + text.length, 0);
    this.#valuesLeft -= (inputs * value.texts.length + (value.items?.length ?? 0) + characters / 16) / 4;
    if (this.#valuesLeft < 0) throw new LostTrack();
    return value;
  }

  #dot(): Value {
    return this.#blocks.at(-1)?.dot ?? UNKNOWN;
  }

  #blockOf(name: string): Block | undefined {
    return this.#blocks.findLast(({ variables }) => variables.has(name));
  }

  #variable(name: string): Value {
    return this.#blockOf(name)?.variables.get(name) ?? UNKNOWN;
  }

  #blur(name: string): void {
    const all = this.#blocks.flatMap(({ variables }) => variables.get(name) ?? []);
    for (const { variables } of this.#blocks)
      if (variables.has(name)) variables.set(name, this.#counted(this.#lose(...all), DEEPEST));
  }

  #take(...words: string[]): string | undefined {
    return words.includes(this.#tokens.at(-1) ?? '') ? this.#tokens.pop() : undefined;
  }
}

function assignedInLoops(actions: string[][]): Set<string> {
  const names = new Set<string>();
  const isInLoop = [false];
  for (const tokens of actions) {
    const [word = ''] = tokens;
    if (OPENS_BLOCK.includes(word)) isInLoop.push(word === 'range' || isInLoop.at(-1) === true);
    if (word === 'end') isInLoop.pop();
    for (const [at, token] of tokens.entries()) if (token === '=' && isInLoop.at(-1)) names.add(tokens[at - 1] ?? '');
  }
  return names;
}

function usesOf(text: string, actions: string[][] | undefined): FileUse[] {
  const mentionsFiles = text.includes('Files');
  if (!mentionsFiles && !/to\w{0,6}(json|yaml)/i.test(text)) return [];
  // A template that prints "{{" makes another template, of text that is not an action here.
  const makesTemplate = actions?.some((tokens) => tokens.some((token) => token.includes('{{')));
  const isHidden = makesTemplate && countIn([text]) > countIn(actions?.flat() ?? []);
  try {
    if (actions && !isHidden) return [...new Tracker(actions, text.length).uses.values()];
  } catch (error) {
    if (!(error instanceof LostTrack)) throw error;
  }
  return mentionsFiles ? [ANY_FILE] : [];
}

function countIn(texts: string[]): number {
  return texts.reduce((sum, text) => sum + text.split('.Files').length - 1, 0);
}

function scan(text: string): Template {
  const actions = actionsOf(text);
  const [includes, defines] = [new Set<string>(), new Set<string>()];
  const namesAfter = new Map(
    Object.entries({ include: includes, template: includes, define: defines, block: defines }),
  );
  for (const tokens of actions ?? []) {
    for (let at = 1; at < tokens.length; at++) namesAfter.get(tokens[at - 1] ?? '')?.add(stringOf(tokens[at]) ?? '');
  }
  // A name that is computed is mostly that of one of the chart's own files.
  includes.delete('');
  const callsTpl = actions?.some((tokens) => tokens.includes('tpl')) ?? true;
  return { uses: usesOf(text, actions), callsTpl, includes: [...includes], defines: [...defines] };
}

export const TEMPLATE: Parser<Template> = { name: 'template/2', steps: 1.5, parse: scan };

/** A value that is no template by itself can still be put into one. */
function usesInValues(values: unknown): FileUse[] {
  const texts = allTexts(values).filter((text) => text.includes('Files'));
  return texts.flatMap((text) => {
    if (text.includes('{{')) return usesOf(text, actionsOf(text));
    return text.includes('.Files') ? [ANY_FILE] : [];
  });
}

/** For a file of values, in which comments do nothing. */
export const VALUES: Parser<FileUse[]> = {
  name: 'values/1',
  steps: YAML_STEPS,
  parse(text) {
    const documents = text.includes('Files') ? parseDocuments(text) : [];
    return 'invalid' in documents ? [ANY_FILE] : usesInValues(documents);
  },
};

// Inline values may hold passwords, so only their uses are stored, each written as a call.

export function callsOf(uses: FileUse[]): string[] {
  const calls = uses.map(([how, pattern]) =>
    how === 'computed' ? `.Files.Get (printf "${pattern}")` : `.Files.${how === 'glob' ? 'Glob' : 'Get'} "${pattern}"`,
  );
  return [...new Set(calls)];
}

export function fileCallsIn(values: unknown): string[] {
  return callsOf(usesInValues(values));
}

/** The uses in all that `callsOf` wrote into `holder`. */
export function usesIn(holder: unknown): FileUse[] {
  const calls = allTexts(holder).flatMap((text) => [...text.matchAll(/^\.Files\.(\w+) (\(printf )?"(.*)"/gm)]);
  return calls.map(([, method, printf, name = '']) => [
    printf ? 'computed' : method === 'Glob' ? 'glob' : 'name',
    name,
  ]);
}
