// The proofs of `serve`: the same as all the functions' together, in one process.

import { setTimeout as sleep } from 'node:timers/promises';
import type { SweepContext } from '../../gate/context.js';
import type { Proof } from '../../gate/links/link.js';
import { proveLinks, type Used } from '../../gate/links/prove.js';
import { copyToGuard, type Prover, proveAndStore, repeatProofs } from '../../gate/links/repeat.js';
import type { SweepReport } from '../../gate/sweeping/report.js';

/** How often it looks whether the proofs are due. Sweeps may be hours apart. */
const LOOK_EVERY_MS = 15_000;

export interface ServeLinks {
  check(): Promise<Proof[]>;
  repeatUntil(signal: AbortSignal): Promise<void>;
  /** A sweep that finds the cluster changed, as after `install`, has broken links tried again at once. */
  afterSweep(report: SweepReport | undefined): void;
}

export function serveLinks(context: SweepContext, used: Pick<Used, 'cluster' | 'argo' | 'github'>): ServeLinks {
  const prover: Prover = {
    name: 'serve',
    prove: (asked) => proveLinks(context, { ...used, sweeps: true }, asked),
  };
  const schedule = { notBefore: Date.now() };
  let resting = new AbortController();
  let seen: string | undefined;

  return {
    async check() {
      const proofs = await proveAndStore(context, prover, { v: 1, kind: 'check' });
      // A table that fails is among the proofs.
      await copyToGuard(context).catch(() => undefined);
      return proofs;
    },
    async repeatUntil(signal) {
      signal.addEventListener('abort', () => resting.abort());
      while (!signal.aborted) {
        resting = new AbortController();
        const broken = await repeatProofs(context, prover, schedule);
        await sleep(LOOK_EVERY_MS, undefined, { signal: resting.signal }).catch(() => {
          if (broken > 0) schedule.notBefore = Date.now();
        });
      }
    },
    afterSweep(report) {
      const found = JSON.stringify([report?.guard, report?.unguarded, report?.gaps]);
      if (found !== seen) resting.abort();
      seen = found;
    },
  };
}
