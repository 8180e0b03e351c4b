import { type Budget, checkLimit, invalid, unsupported } from '../errors.js';
import {
  type Dict,
  fieldOf,
  Int64,
  integerOf,
  isEmpty,
  isNil,
  kindOf,
  type MissingKey,
  sortedEntries,
  type Value,
} from '../value.js';
import { call } from './functions.js';
import type { Block, Command, Node, Operand, Pipeline } from './parser.js';
import { printed } from './print.js';

type Jump = 'break' | 'continue' | undefined;

export function execute(nodes: Node[], parameters: Dict, missingKey: MissingKey, budget: Budget): string {
  const execution = new Execution(parameters, missingKey, budget);
  execution.walk(nodes, parameters);
  return execution.output;
}

function calls(command: Command | undefined, name: string): boolean {
  return command?.head.term.kind === 'function' && command.head.term.name === name;
}

class Execution {
  output = '';
  readonly #variables: { name: string; value: Value }[];
  readonly #missingKey: MissingKey;
  readonly #budget: Budget;

  constructor(parameters: Dict, missingKey: MissingKey, budget: Budget) {
    this.#variables = [{ name: '$', value: parameters }];
    this.#missingKey = missingKey;
    this.#budget = budget;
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
      this.#budget.spend(16 * value.size);
      yield* sortedEntries(value);
    } else if (Array.isArray(value)) {
      this.#budget.spend(2 * value.length);
      for (const [index, item] of value.entries()) yield [BigInt(index), item];
    } else if (!isNil(value)) {
      const count = integerOf(value);
      if (count === undefined || needsKeys) invalid(`"range" cannot go through a ${kindOf(value)} like this`);
      this.#budget.spend(2 * Math.max(0, Number(count)));
      for (let at = 0n; at < count; at++) yield [null, value instanceof Int64 ? new Int64(at) : at];
    }
  }

  #pipeline({ variables, assigns, commands }: Pipeline, dot: Value, isSorted = false): Value {
    let piped: Value[] = [];
    for (const [at, command] of commands.entries()) {
      // Go gives a map's keys in a different order each time.
      if (calls(command, 'keys') && !(at === commands.length - 1 ? isSorted : calls(commands[at + 1], 'sortAlpha'))) {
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
    const { term, fields } = head;
    if (term.kind === 'function' && fields.length === 0) return this.#call(term.name, operands, piped, dot);
    if (term.kind === 'constant' && term.value === undefined) invalid('nil is not a command');
    const value = this.#operand(head, dot);
    if (operands.length + piped.length === 0) return value;
    if (value === undefined && fields.length > 1) unsupported('arguments to a missing field');
    return invalid('arguments are given to something that is not a function');
  }

  #call(name: string, operands: Operand[], piped: Value[], dot: Value): Value {
    if (name !== 'and' && name !== 'or') {
      return call(
        name,
        [...operands.map((operand) => this.#operand(operand, dot, name === 'sortAlpha')), ...piped],
        this.#budget,
      );
    }
    if (operands.length + piped.length === 0) invalid(`"${name}" needs an argument`);
    let value: Value;
    // `and` and `or` stop at the first operand that decides the result.
    for (const operand of operands) {
      value = this.#operand(operand, dot);
      if (isEmpty(value) === (name === 'and')) return value;
    }
    return piped.length > 0 ? piped[0] : value;
  }

  #operand({ term, fields }: Operand, dot: Value, isSorted = false): Value {
    this.#budget.spend(1 + fields.length);
    let value = dot;
    if (term.kind === 'constant') value = term.value;
    else if (term.kind === 'variable') value = this.#variable(term.name).value;
    else if (term.kind === 'group')
      value = this.#pipeline(term.pipeline, dot, isSorted && term.pipeline.variables.length === 0);
    else if (term.kind === 'function') value = this.#call(term.name, [], [], dot);
    for (const name of fields) value = fieldOf(value, name, this.#missingKey);
    return value;
  }

  #variable(name: string): { value: Value } {
    this.#budget.spend(this.#variables.length / 8);
    return this.#variables.findLast((known) => known.name === name) ?? invalid(`the variable ${name} is not defined`);
  }
}
