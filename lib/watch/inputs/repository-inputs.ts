import { memoize } from '../../common/collections.js';
import { LIMITS } from '../../common/limits.js';
import { pauses } from '../trees/walk.js';
import { Budget, BudgetSpent } from './budget.js';
import { type Files, FileTree, type Purpose } from './file-tree.js';
import { failedRead, type Gap } from './gaps.js';
import { Reader, type Reading, type Step } from './reading.js';

export interface Reached {
  /** Starting with the source's own. */
  readings: Reading[];
  /** For each reading, the one that led to it. */
  parents: Map<Reading, Reading>;
  /** Gaps that span several readings, such as a loop. */
  gaps: Gap[];
}

/** So many steps are started ahead of their turn, so that GitHub answers side by side. Each may spend only a little. */
const AHEAD = { steps: 16, budget: LIMITS.readingSteps / 64 };

/** `pauses` counts in tree entries. */
const STEPS_AN_ENTRY = 50;

/** Works out inputs in one snapshot. Whatever Applications share is read once. */
export class RepositoryInputs<Held extends Files = Files> {
  readonly files: Held;
  readonly #tree: FileTree;
  readonly #readings = new Map<string, Promise<Reading>>();
  readonly #pause = pauses();

  constructor(files: Held, purpose: Purpose) {
    this.files = files;
    this.#tree = new FileTree(files, purpose);
  }

  newReader(budget = new Budget()): Reader {
    return new Reader(this.#tree.fresh(budget));
  }

  /** Everything that can be reached from `first`, as far as its budget goes. */
  async reach(first: Reading, sourceDir: string): Promise<Reached> {
    const { budget } = first;
    const found = new Map<string, Reading>();
    const met = new Set<string>();
    const steps: Step[] = [];
    const meet = ({ next }: Reading): void => {
      for (const step of next) {
        if (!met.has(step.key)) steps.push(step);
        met.add(step.key);
      }
    };
    meet(first);
    // An array's iterator also visits what is added on the way.
    for (const [at, step] of steps.entries()) {
      if (budget.isSpent) break;
      for (const ahead of steps.slice(at, at + AHEAD.steps)) void this.#readWithin(AHEAD.budget, ahead, sourceDir);
      const reading = await this.read(step, sourceDir);
      budget.share(reading.budget);
      found.set(step.key, reading);
      meet(reading);
    }
    const reached = inOrder(first, found);
    return budget.isSpent ? { ...reached, gaps: [failedRead(sourceDir, new BudgetSpent())] } : reached;
  }

  /** The caller adds the reading's budget to its own. */
  async read(step: Step, sourceDir: string): Promise<Reading> {
    const quick = await this.#readWithin(AHEAD.budget, step, sourceDir);
    return quick.budget.isSpent ? this.#readWithin(LIMITS.readingSteps, step, sourceDir) : quick;
  }

  #readWithin(limit: number, step: Step, sourceDir: string): Promise<Reading> {
    return memoize(this.#readings, `${limit}\0${step.perSource ? sourceDir : ''}\0${step.key}`, async () => {
      const reader = this.newReader(new Budget(limit));
      await reader.attempt(step.subject, () => step.read(reader, sourceDir));
      await this.#pause(Math.min(reader.tree.budget.total, limit) / STEPS_AN_ENTRY);
      return reader.finish();
    });
  }
}

/** Depth first, which is the order that fingerprints have. Of all loops, only the first is reported. */
function inOrder(first: Reading, found: ReadonlyMap<string, Reading>): Reached {
  const { readings, parents, gaps }: Reached = { readings: [first], parents: new Map(), gaps: [] };
  const trail: { step?: Step; reading: Reading; done: number }[] = [{ reading: first, done: 0 }];
  const isOnTrail = new Map<string | undefined, boolean>();
  for (let last = trail.at(-1); last; last = trail.at(-1)) {
    const step = last.reading.next[last.done++];
    const reading = step && found.get(step.key);
    if (!step) {
      isOnTrail.set(trail.pop()?.step?.key, false);
    } else if (reading && !isOnTrail.has(step.key)) {
      isOnTrail.set(step.key, true);
      readings.push(reading);
      parents.set(reading, last.reading);
      trail.push({ step, reading, done: 0 });
    } else if (isOnTrail.get(step.key) && !step.mayRecur && gaps.length === 0) {
      const ring = trail.slice(trail.findIndex((one) => one.step?.key === step.key));
      gaps.push({ kind: 'include-loop', ring: [...ring.map((one) => one.step?.subject ?? ''), step.subject] });
    }
  }
  return { readings, parents, gaps };
}
