import type { EventType, State } from 'js-yaml';
import type { Budget } from './budget.js';
import { invalid, unsupported } from './not-expandable.js';

/** The tag of every scalar that has no quotes. */
export const PLAIN_TAG = '!plain';

/** Starts the stand-in for a `<<`, which Go applies where it is written, over the keys before it. */
export const MERGE_KEY = '\0<<';

interface OpenNode {
  start: number;
  /** Whether it holds a scalar that Go would end elsewhere, if the node turns out to be in brackets. */
  isDoubtful: boolean;
}

type NodeState = State & { tag: string | null; anchor: string | null };

/** Follows js-yaml through one document, and corrects or refuses what Go's older parser reads differently. */
export class GoYamlDialect {
  readonly #text: string;
  readonly #budget: Budget;
  readonly #open: OpenNode[] = [];
  /** Marks what lies in brackets, in quotes or in a block of text, where a tab is harmless. */
  readonly #enclosed: Uint8Array;

  constructor(text: string, budget: Budget) {
    this.#text = text;
    this.#budget = budget;
    this.#enclosed = new Uint8Array(text.length);
    if (/[^\t\n -~\xa0-\ufffd]/.test(text)) invalid('YAML holds a control character');
    if (/^%YAML +(?!1\.1)[^ ]/m.test(text)) unsupported('YAML of a version other than 1.1');
    if (/^--- +[^\s#!&|>[{]/m.test(text)) unsupported('YAML that starts on the line of its "---"');
  }

  readonly listener = (event: EventType, state: State): void => {
    if (event === 'open') {
      this.#open.push({ start: state.position, isDoubtful: false });
      return;
    }
    const node = this.#open.pop();
    if (node) this.#close(node, state as NodeState);
  };

  /** To be called once the document is parsed. */
  checkLineStarts(): void {
    for (const { 0: start, index } of this.#text.matchAll(/^[- ]*(?:\t|\? )/gm)) {
      if (this.#enclosed[index + start.length - 1]) continue;
      if (start === '\t') invalid('a line of YAML starts with a tab');
      unsupported('YAML with a tab or a "?" near the start of a line');
    }
  }

  #close({ start, isDoubtful }: OpenNode, state: NodeState): void {
    const { position, kind, tag, anchor } = state;
    const result: unknown = state.result;
    // An alias is cheap to write, and the parser may copy all that it names.
    for (const item of Array.isArray(result) ? result : [result]) {
      this.#budget.spend(typeof item === 'string' ? 4 + item.length / 16 : 4);
    }
    if (anchor && !/^[\w-]+$/.test(anchor)) invalid('an anchor has more than letters, digits, "-" and "_"');

    const isBracketed = kind !== 'scalar' && /[\]}]/.test(this.#text.charAt(position - 1));
    if (isBracketed && isDoubtful) unsupported('YAML with an unquoted "?" or a loose ":" in brackets');
    if (isBracketed || (kind === 'scalar' && tag !== PLAIN_TAG)) {
      this.#enclosed.fill(1, position - this.#text.slice(start, position).trimStart().length, position);
    }

    if (this.#text[position] === ':') checkKey(result, this.#text.slice(start, position).trim());
    const parent = this.#open.at(-1);
    if (parent && tag === PLAIN_TAG) {
      parent.isDoubtful ||= typeof result === 'string' && /^:|\?/.test(result);
      parent.isDoubtful ||= /^:[,[\]{}]/.test(this.#text.slice(position, position + 2));
    }

    if (result === '<<' && tag === PLAIN_TAG) state.result = MERGE_KEY + position;
    // js-yaml ends the last line if the file does not, and a block of text would keep that.
    if (typeof result === 'string' && position > this.#text.length && this.#lastLine().trim() !== '') {
      state.result = result.replace(/\n$/, '');
    }
  }

  #lastLine(): string {
    return this.#text.slice(this.#text.lastIndexOf('\n') + 1);
  }
}

function checkKey(key: unknown, written: string): void {
  if (typeof key === 'object') invalid('a key is null, a list or a map, as {{…}} without quotes is');
  const isOddNumber =
    typeof key === 'number' && !/^(?:-?\d{1,15}|-?(?:[1-9]\d{0,2}|0)\.\d{1,3}|0x[\da-f]{1,8})$/i.test(written);
  if (isOddNumber || written.length > 1000) unsupported('YAML with a very long key, or an unusual number as a key');
}
