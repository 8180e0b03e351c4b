// Merge generators and functions such as `merge` and `set` edit maps in place. Several results of a matrix can share
// one map, and all fields of an Application share its parameters, so the order of the work can matter.

import { isDeepStrictEqual } from 'node:util';
import { memoize } from '../../common/collections.js';
import { type Budget, checkLimit } from './budget.js';
import { unsupported } from './errors.js';
import {
  copyOf,
  type Dict,
  decided,
  isEmpty,
  LocalDict,
  NIL_DICT,
  TextDict,
  UNDECIDED,
  type Value,
  Version,
} from './value.js';

/** An undefined value stands for an absent key. */
type Entry = [dict: Dict, key: string, value: Value];

/** For each edited entry, the value that each job gives it. */
type Written = Map<Dict, Map<string, Value[]>>;

/** `fill` replaces only what is absent or empty. */
export type MergeMode = 'fill' | 'overwrite';

const LONGEST_KEY = 1000;

/** Makes the edits for one set, and can take them back. */
export class MapEdits {
  readonly #budget: Budget;
  /** What each edit replaced. */
  readonly #replaced: Entry[] = [];

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** An undefined value deletes the key. */
  set(dict: Dict, key: string, value: Value): void {
    // JavaScript's maps are slow with very long keys.
    if (key.length > LONGEST_KEY) unsupported(`a key of over ${LONGEST_KEY} characters`);
    this.#budget.spend(8);
    // A template's own map can outlive it only once another map has been edited.
    if (!(dict instanceof LocalDict) || this.#replaced.length > 0) this.#replaced.push([dict, key, dict.get(key)]);
    write([dict, key, value]);
  }

  /** As Go's mergo does it: maps key by key, and anything else whole. */
  merge(target: Dict, source: Dict, mode: MergeMode): void {
    this.#merge(target, source, mode, new Set(), 0);
  }

  #merge(target: Dict, source: Dict, mode: MergeMode, targets: Set<Dict>, depth: number): void {
    checkLimit('templateDepth', depth);
    this.#budget.spend(16);
    if (targets.has(target)) unsupported('a merge into one map by two paths');
    targets.add(target);
    if (target instanceof TextDict && !(source instanceof TextDict) && source.size > 0) {
      unsupported("a map that is merged into a Git generator's values");
    }
    for (const [key, value] of [...source]) {
      this.#budget.spend(4 + key.length / 4);
      const present = target.get(key);
      if (value instanceof Version && present !== undefined) unsupported('a version that is merged into a value');
      if (present instanceof Map && present !== NIL_DICT && value instanceof Map) {
        this.#merge(present, value, mode, targets, depth + 1);
        if (present.size > 0) continue;
      }
      if (mode === 'overwrite' || (isEmpty(decided(present)) && decided(value) !== null)) this.set(target, key, value);
    }
  }

  /**
   * Runs jobs that the controller takes in a random order. If they edit maps, each must give the same result and the
   * same edits whether it runs alone, before the others or after them. `what` names them in the refusal.
   * Only a plain entry that they give different values is let pass, as UNDECIDED.
   */
  inAnyOrder<Result>(what: () => string, jobs: (() => Result)[]): Result[] {
    if (jobs.length < 2) return jobs.map((job) => job());
    const start = this.#replaced.length;
    const written: Written = new Map();
    const alone = jobs.map((job) => ({ job, result: this.#alone(job, written) }));
    for (const order of written.size > 0 ? [alone.toReversed(), alone] : []) {
      this.#undo(start);
      if (order.every(({ job, result }) => isDeepStrictEqual(job(), result)) && this.#settle(written)) continue;
      unsupported(`${what()}, whose edits to a map that they share depend on the controller's random order`);
    }
    return alone.map(({ result }) => result);
  }

  /** Notes the job's edits, and takes them back. */
  #alone<Result>(job: () => Result, written: Written): Result {
    const start = this.#replaced.length;
    const result = job();
    for (const [dict, key] of this.#replaced.slice(start)) {
      const entries = memoize(written, dict, () => new Map<string, Value[]>());
      // Each run makes its own, which is checked as a part of the map that it was put into.
      if (!(dict instanceof LocalDict)) memoize(entries, key, () => []).push(this.#snapshot(dict.get(key)));
    }
    this.#undo(start);
    return result;
  }

  /** Whether each edit is there, apart from those that it marks as UNDECIDED. */
  #settle(written: Written): boolean {
    for (const [dict, entries] of written) {
      for (const [key, values] of entries) {
        const kept = values.filter((value) => this.#includes(dict.get(key), value)).length;
        if (kept === values.length) continue;
        if (kept === 0 || values.some((value) => value === undefined || value instanceof Map)) return false;
        this.set(dict, key, UNDECIDED);
      }
    }
    return true;
  }

  #undo(length: number): void {
    for (const entry of this.#replaced.splice(length).reverse()) write(entry);
  }

  #snapshot(value: Value): Value {
    this.#budget.spendOn(value);
    return copyOf(value);
  }

  /** Other jobs may have added keys to a map. */
  #includes(value: Value, part: Value): boolean {
    this.#budget.spend(8);
    if (!(value instanceof Map && part instanceof Map)) return isDeepStrictEqual(this.#snapshot(value), part);
    return [...part].every(([key, item]) => this.#includes(value.get(key), item));
  }
}

function write([dict, key, value]: Entry): void {
  if (value === undefined) dict.delete(key);
  else dict.set(key, value);
}
