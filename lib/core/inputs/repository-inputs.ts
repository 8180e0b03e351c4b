import { messageOf } from '../errors.js';
import { memoize } from '../util/memoize.js';
import { FileTree } from './file-tree.js';
import type { Gap } from './gap.js';
import { Reader, type Reading, type Step } from './reading.js';
import type { Snapshot } from './snapshot.js';

/** Works out inputs in one snapshot. Whatever Applications share is read once. */
export class RepositoryInputs {
  readonly tree: FileTree;
  readonly #readings = new Map<string, Promise<Reading>>();

  constructor(snapshot: Snapshot) {
    this.tree = new FileTree(snapshot);
  }

  /** Everything that can be reached from `first`, and the cycles met on the way. */
  async reach(first: Reading, sourceDir: string): Promise<{ readings: Reading[]; cycles: Gap[] }> {
    const readings: Reading[] = [];
    const cycles: Gap[] = [];
    const seen = new Set<string>();
    const trail = new Map<string, string>();

    const visit = async (reading: Reading): Promise<void> => {
      readings.push(reading);
      // Asking for all of them first lets a remote host answer side by side.
      const ahead = reading.next.map((step) => ({ step, pending: this.read(step, sourceDir) }));
      for (const { step, pending } of ahead) {
        if (trail.has(step.key) && !step.mayRecur) cycles.push(cycle(trail, step));
        if (seen.has(step.key)) continue;
        seen.add(step.key);
        trail.set(step.key, step.subject);
        await visit(await pending);
        trail.delete(step.key);
      }
    };
    await visit(first);
    return { readings, cycles };
  }

  read(step: Step, sourceDir: string): Promise<Reading> {
    return memoize(this.#readings, step.perSource ? `${step.key}\0${sourceDir}` : step.key, async () => {
      const reader = new Reader(this.tree);
      try {
        await step.read(reader, sourceDir);
      } catch (error) {
        reader.gap({ kind: 'read-failed', subject: step.subject, cause: messageOf(error) });
      }
      return reader.finish();
    });
  }
}

function cycle(trail: Map<string, string>, step: Step): Gap {
  const before = [...trail.values()].slice([...trail.keys()].indexOf(step.key));
  return { kind: 'include-loop', ring: [...before, step.subject] };
}
