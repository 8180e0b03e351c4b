import type { Value } from '../value.js';

export type Term =
  | { kind: 'constant'; value: Value }
  | { kind: 'dot' }
  | { kind: 'variable' | 'function'; name: string }
  | { kind: 'group'; pipeline: Pipeline };

/** A term and the fields that follow it, as in `$app.path.basename`. */
export interface Operand {
  term: Term;
  fields: string[];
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
