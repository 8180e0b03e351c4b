import { checkLimit } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import type { Cursor } from '../places.js';
import type { Value } from '../value.js';
import { isDefined } from './functions.js';
import { type Action, lex } from './lexer.js';

export type Term =
  | { kind: 'constant'; value: Value }
  | { kind: 'dot' }
  | { kind: 'variable' | 'function'; name: string }
  | { kind: 'group'; pipeline: Pipeline };

/** A term and the fields that follow it, as in `$app.path.basename`. */
export interface Operand {
  term: Term;
  fields: string[];
  /** Where it starts in the template. */
  at: number;
}

export interface Command {
  head: Operand;
  operands: Operand[];
}

export interface Pipeline {
  variables: string[];
  /** `=` rather than `:=`. */
  assigns: boolean;
  commands: Command[];
}

export interface Block {
  kind: 'if' | 'with' | 'range';
  pipeline: Pipeline;
  body: Node[];
  otherwise: Node[];
}

export type Node =
  | { kind: 'text'; text: string }
  | { kind: 'action'; pipeline: Pipeline }
  | { kind: 'break' }
  | { kind: 'continue' }
  | Block;

export function parseTemplate(template: string, cursor: Cursor): Node[] {
  const { nodes, endedBy } = new Parser(template, cursor).nodes(0, false);
  if (endedBy) invalid(`{{${endedBy}}} belongs to nothing`);
  return nodes;
}

class Parser {
  /** Both are reversed, so that the next one is the last. */
  readonly #pieces: (string | Action)[];
  #tokens: Action['tokens'] = [];
  readonly #variables = ['$'];
  readonly #cursor: Cursor;

  constructor(template: string, cursor: Cursor) {
    this.#pieces = lex(template, cursor).reverse();
    this.#cursor = cursor;
  }

  /** Reads up to an `else` or an `end`, and leaves the rest of that action to the caller. */
  nodes(depth: number, inRange: boolean): { nodes: Node[]; endedBy?: 'else' | 'end' } {
    const nodes: Node[] = [];
    for (let piece = this.#pieces.pop(); piece !== undefined; piece = this.#pieces.pop()) {
      if (typeof piece === 'string') {
        nodes.push({ kind: 'text', text: piece });
        continue;
      }
      this.#tokens = piece.tokens.reverse();
      this.#cursor.at = piece.at;
      const word = this.#take('else', 'end', 'if', 'with', 'range', 'break', 'continue', 'define', 'template', 'block');
      if (word === 'else' || word === 'end') return { nodes, endedBy: word };
      if (word === 'define' || word === 'template' || word === 'block') unsupported(`the action "${word}"`);
      if (word === 'break' || word === 'continue') {
        if (!inRange) invalid(`{{${word}}} is outside a range`);
        nodes.push({ kind: word });
      } else {
        nodes.push(word ? this.#block(word, depth + 1, inRange) : { kind: 'action', pipeline: this.#pipeline(depth) });
      }
      this.#expectEnd();
    }
    return { nodes };
  }

  #block(kind: Block['kind'], depth: number, inRange: boolean): Block {
    const [outerVariables, start] = [this.#variables.length, this.#cursor.at];
    const pipeline = this.#pipeline(depth, kind === 'range');
    this.#expectEnd();
    const body = this.nodes(depth, inRange || kind === 'range');
    let rest: ReturnType<Parser['nodes']> = { ...body, nodes: [] };
    if (body.endedBy === 'else' && kind !== 'range' && this.#take(kind)) {
      rest = { nodes: [this.#block(kind, depth + 1, inRange)], endedBy: 'end' };
    } else if (body.endedBy === 'else') {
      this.#expectEnd();
      rest = this.nodes(depth, inRange);
    }
    if (rest.endedBy !== 'end') {
      this.#cursor.at = start;
      invalid(`{{${kind}}} has no {{end}}`);
    }
    this.#variables.length = outerVariables;
    return { kind, pipeline, body: body.nodes, otherwise: rest.nodes };
  }

  #pipeline(depth: number, isRange = false): Pipeline {
    checkLimit('templateDepth', depth);
    const pipeline: Pipeline = { ...this.#declaration(isRange), commands: [] };
    while (!this.#isAt(')')) {
      const command = this.#command(depth);
      const { term, fields } = command.head;
      if (pipeline.commands.length > 0 && fields.length === 0 && (term.kind === 'constant' || term.kind === 'dot')) {
        invalid('a value is piped into something that is not a function');
      }
      pipeline.commands.push(command);
      if (!this.#take('|')) break;
    }
    if (pipeline.commands.length === 0) invalid('a value is missing');
    return pipeline;
  }

  #declaration(isRange: boolean): Omit<Pipeline, 'commands'> {
    const [first, second, third] = this.#tokens.slice(-3).reverse();
    if (first?.kind !== 'variable' || ![':=', '=', ','].includes(second?.text ?? '')) {
      return { variables: [], assigns: false };
    }
    const hasTwo = isRange && second?.text === ',' && third?.kind === 'variable';
    const variables = hasTwo ? [first.text, third.text] : [first.text];
    this.#tokens.length -= hasTwo ? 3 : 1;
    const assigns = (this.#take(':=', '=') ?? invalid('too many variables are declared')) === '=';
    if (assigns && isRange) unsupported('a range that assigns with "="');
    checkLimit(
      'templateVariables',
      this.#variables.push(...variables.filter((name) => !this.#variables.includes(name))),
    );
    return { variables, assigns };
  }

  #command(depth: number): Command {
    const head = this.#operand(depth);
    const operands: Operand[] = [];
    while (!this.#isAt(')', '|')) {
      if (!this.#tokens.at(-1)?.spaced) this.#expectEnd();
      operands.push(this.#operand(depth));
    }
    return { head, operands };
  }

  #operand(depth: number): Operand {
    const at = this.#tokens.at(-1)?.at ?? this.#cursor.at;
    this.#cursor.at = at;
    const startsWithField = this.#tokens.at(-1)?.kind === 'field';
    const term: Term = startsWithField ? { kind: 'dot' } : this.#term(depth);
    const fields: string[] = [];
    for (let next = this.#tokens.at(-1); next?.kind === 'field'; next = this.#tokens.at(-1)) {
      if (next.spaced && !(startsWithField && fields.length === 0)) break;
      if (term.kind === 'constant' || (term.kind === 'dot' && !startsWithField)) this.#expectEnd();
      fields.push(next.text.slice(1));
      this.#tokens.pop();
    }
    return { term, fields, at };
  }

  #term(depth: number): Term {
    const { kind, text, value } = this.#tokens.pop() ?? invalid('a value is missing');
    if (kind === 'constant' || text === 'nil') return { kind: 'constant', value };
    if (kind === 'variable') {
      return this.#variables.includes(text) ? { kind, name: text } : invalid('a variable is not defined');
    }
    if (kind === 'word') {
      return isDefined(text)
        ? { kind: 'function', name: text }
        : invalid('a function is not defined (with goTemplate, a parameter starts with a dot)');
    }
    if (text === '.') return { kind: 'dot' };
    if (text !== '(') invalid('a value is missing');
    const pipeline = this.#pipeline(depth + 1);
    return this.#take(')') ? { kind: 'group', pipeline } : invalid('"(" is never closed');
  }

  #take<Text extends string>(...texts: Text[]): Text | undefined {
    const found = texts.find((text) => text === this.#tokens.at(-1)?.text);
    if (found) this.#tokens.pop();
    return found;
  }

  /** True also at the end of the action. */
  #isAt(...marks: string[]): boolean {
    const next = this.#tokens.at(-1);
    return next === undefined || marks.includes(next.text);
  }

  #expectEnd(): void {
    const next = this.#tokens.at(-1);
    if (!next) return;
    this.#cursor.at = next.at;
    invalid('the action should end here');
  }
}
