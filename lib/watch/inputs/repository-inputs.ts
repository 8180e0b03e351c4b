import { memoize } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { type Files, FileTree, type Purpose, TOO_MANY_FILES } from './file-tree.js';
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

/** Works out inputs in one snapshot. Whatever Applications share is read once. */
export class RepositoryInputs<Held extends Files = Files> {
  readonly files: Held;
  readonly #tree: FileTree;
  readonly #readings = new Map<string, Promise<Reading>>();

  constructor(files: Held, purpose: Purpose) {
    this.files = files;
    this.#tree = new FileTree(files, purpose);
  }

  newReader(): Reader {
    return new Reader(this.#tree.fresh());
  }

  /** Everything that can be reached from `first`. */
  async reach(first: Reading, sourceDir: string): Promise<Reached> {
    const { readings, parents, gaps }: Reached = { readings: [], parents: new Map(), gaps: [] };
    const seen = new Set<string>();
    const trail = new Map<string, string>();
    let left = this.#tree.purpose === 'gate' ? LIMITS.inputFiles : Number.POSITIVE_INFINITY;

    const visit = async (reading: Reading): Promise<void> => {
      readings.push(reading);
      left -= reading.inputs.size - reading.madeUp.size;
      if (left < 0) return;
      // Asking for all of them first lets a remote host answer side by side.
      const ahead = reading.next.map((step) => ({ step, pending: this.read(step, sourceDir) }));
      for (const { step, pending } of ahead) {
        if (trail.has(step.key) && !step.mayRecur) gaps.push(cycle(trail, step));
        if (seen.has(step.key) || left < 0) continue;
        seen.add(step.key);
        trail.set(step.key, step.subject);
        parents.set(await pending, reading);
        await visit(await pending);
        trail.delete(step.key);
      }
    };
    await visit(first);
    if (left < 0) gaps.push(failedRead(sourceDir, new LimitError(TOO_MANY_FILES)));
    return { readings, parents, gaps };
  }

  read(step: Step, sourceDir: string): Promise<Reading> {
    return memoize(this.#readings, step.perSource ? `${step.key}\0${sourceDir}` : step.key, async () => {
      const reader = this.newReader();
      await reader.attempt(step.subject, () => step.read(reader, sourceDir));
      return reader.finish();
    });
  }
}

function cycle(trail: Map<string, string>, step: Step): Gap {
  const before = [...trail.values()].slice([...trail.keys()].indexOf(step.key));
  return { kind: 'include-loop', ring: [...before, step.subject] };
}
