import { type Budget, checkLimit } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import type { Cursor } from '../places.js';
import {
  type Dict,
  decided,
  described,
  fieldOf,
  Int64,
  integerOf,
  isEmpty,
  isNil,
  sortedEntries,
  Uint64,
  type Value,
  Version,
} from '../value.js';
import { call } from './functions.js';
import type { Block, Command, Node, Operand, Pipeline } from './parser.js';
import { printed } from './print.js';
import type { Runtime } from './signature.js';
import { callMethod } from './version-functions.js';

type Jump = 'break' | 'continue' | undefined;

export function execute(nodes: Node[], parameters: Dict, cursor: Cursor, runtime: Runtime): string {
  const execution = new Execution(parameters, cursor, runtime);
  execution.walk(nodes, parameters);
  return execution.output;
}

function calls(command: Command | undefined, name: string): boolean {
  return command?.head.term.kind === 'function' && command.head.term.name === name;
}

class Execution {
  output = '';
  readonly #variables: { name: string; value: Value }[];
  readonly #cursor: Cursor;
  readonly #runtime: Runtime;
  readonly #budget: Budget;

  constructor(parameters: Dict, cursor: Cursor, runtime: Runtime) {
    this.#variables = [{ name: '$', value: parameters }];
    this.#cursor = cursor;
    this.#runtime = runtime;
    this.#budget = runtime.budget;
  }

  walk(nodes: Node[], dot: Value): Jump {
    for (const node of nodes) {
      this.#budget.spend(1);
      if (node.kind === 'break' || node.kind === 'continue') return node.kind;
      if (node.kind === 'text') {
        this.output += node.text;
      } else if (node.kind === 'action') {
        const value = this.#pipeline(node.pipeline, dot);
        if (node.pipeline.variables.length > 0) continue;
        this.#budget.spendOn(value);
        this.output += value === undefined ? '<no value>' : printed(value);
      } else {
        const jump = this.#block(node, dot);
        if (jump) return jump;
      }
      checkLimit('templateLength', this.output.length);
    }
    return undefined;
  }

  #block(block: Block, dot: Value): Jump {
    const outerVariables = this.#variables.length;
    const value = this.#pipeline(block.pipeline, dot);
    let jump: Jump;
    if (block.kind === 'range') jump = this.#range(block, value, dot);
    else if (isEmpty(value)) jump = this.walk(block.otherwise, dot);
    else jump = this.walk(block.body, block.kind === 'with' ? value : dot);
    this.#variables.length = outerVariables;
    return jump;
  }

  #range({ pipeline, body, otherwise }: Block, value: Value, dot: Value): Jump {
    const declared = this.#variables.length;
    const [itemVariable, keyVariable] = this.#variables.slice(declared - pipeline.variables.length).reverse();
    let hasRun = false;
    for (const [key, item] of this.#entries(value, keyVariable !== undefined)) {
      hasRun = true;
      if (itemVariable) itemVariable.value = item;
      if (keyVariable) keyVariable.value = key;
      const jump = this.walk(body, item);
      this.#variables.length = declared;
      if (jump === 'break') break;
    }
    if (hasRun) return undefined;
    // Go lets this range take a `break` in its `else`, and passes a `continue` outward.
    return this.walk(otherwise, dot) === 'continue' ? 'continue' : undefined;
  }

  *#entries(value: Value, needsKeys: boolean): Generator<[Value, Value]> {
    if (value instanceof Map) {
      for (const key of value.keys()) this.#budget.spend(16 + key.length);
      for (const [key, item] of sortedEntries(value)) yield [key, decided(item)];
    } else if (Array.isArray(value)) {
      this.#budget.spend(2 * value.length);
      for (const [index, item] of value.entries()) yield [BigInt(index), item];
    } else if (!isNil(value)) {
      const count = integerOf(value);
      if (count === undefined || needsKeys) invalid(`"range" cannot go through ${described(value)} like this`);
      this.#budget.spend(2 * Math.max(0, Number(count)));
      const Sized = value instanceof Uint64 ? Uint64 : Int64;
      for (let at = 0n; at < count; at++) yield [null, value instanceof Int64 ? new Sized(at) : at];
    }
  }

  #pipeline({ variables, assigns, commands }: Pipeline, dot: Value, isSorted = false): Value {
    let piped: Value[] = [];
    for (const [at, command] of commands.entries()) {
      // Go gives a map's keys in a different order each time.
      if (calls(command, 'keys') && !(at === commands.length - 1 ? isSorted : calls(commands[at + 1], 'sortAlpha'))) {
        this.#cursor.at = command.head.at;
        unsupported('the function "keys" without "sortAlpha"');
      }
      // Go turns a command's nil result into no value at all.
      piped = [this.#command(command, piped, dot) ?? undefined];
    }
    const [value] = piped;
    for (const name of variables) {
      if (assigns) this.#variable(name).value = value;
      else checkLimit('templateVariables', this.#variables.push({ name, value }));
    }
    return value;
  }

  #command({ head, operands }: Command, piped: Value[], dot: Value): Value {
    const { term, fields, at } = head;
    this.#cursor.at = at;
    if (term.kind === 'function' && fields.length === 0) return this.#call(term.name, at, operands, piped, dot);
    if (term.kind === 'constant' && term.value === undefined) invalid('nil is not a command');
    if (operands.length + piped.length === 0) return this.#operand(head, dot);
    const [receiver, method] = [this.#operand({ ...head, fields: fields.slice(0, -1) }, dot), fields.at(-1)];
    if (method !== undefined && receiver instanceof Version) {
      return callMethod(receiver, method, this.#arguments(method, at, operands, piped, dot), this.#runtime);
    }
    if (method !== undefined && receiver === undefined) unsupported('arguments to a missing field');
    return invalid('arguments are given to something that is not a function');
  }

  /** Leaves the cursor at the call. */
  #arguments(name: string, at: number, operands: Operand[], piped: Value[], dot: Value): Value[] {
    const values = operands.map((operand) => this.#operand(operand, dot, name === 'sortAlpha')).concat(piped);
    this.#cursor.at = at;
    return values;
  }

  #call(name: string, at: number, operands: Operand[], piped: Value[], dot: Value): Value {
    if (name !== 'and' && name !== 'or')
      return call(name, this.#arguments(name, at, operands, piped, dot), this.#runtime);
    if (operands.length + piped.length === 0) invalid(`"${name}" needs an argument`);
    let value: Value;
    // `and` and `or` stop at the first operand that decides the result.
    for (const operand of operands) {
      value = this.#operand(operand, dot);
      if (isEmpty(value) === (name === 'and')) return value;
    }
    return piped.length > 0 ? piped[0] : value;
  }

  #operand({ term, fields, at }: Operand, dot: Value, isSorted = false): Value {
    this.#cursor.at = at;
    this.#budget.spend(2);
    let value = dot;
    if (term.kind === 'constant') value = term.value;
    else if (term.kind === 'variable') value = this.#variable(term.name).value;
    else if (term.kind === 'group')
      value = this.#pipeline(term.pipeline, dot, isSorted && term.pipeline.variables.length === 0);
    else if (term.kind === 'function') value = this.#call(term.name, at, [], [], dot);
    for (const name of fields) {
      this.#budget.spendOnText(name);
      value =
        value instanceof Version
          ? callMethod(value, name, [], this.#runtime)
          : fieldOf(value, name, this.#runtime.missingKey);
    }
    return value;
  }

  #variable(name: string): { value: Value } {
    this.#budget.spend((this.#variables.length * (8 + name.length)) / 64);
    return this.#variables.findLast((known) => known.name === name) ?? invalid('a variable is not defined');
  }
}
