// The proofs of `serve`: the same as all the functions' together, in one process.

import { setTimeout as sleep } from 'node:timers/promises';
import type { SweepContext } from '../../gate/context.js';
import type { Proof } from '../../gate/links/link.js';
import { proveLinks, type Used } from '../../gate/links/prove.js';
import { copyToGuard, type Prover, proveAndStore, repeatProofs } from '../../gate/links/repeat.js';

/** How often it looks whether the proofs are due. Sweeps may be hours apart. */
const LOOK_EVERY_MS = 15_000;

export interface ServeLinks {
  check(): Promise<Proof[]>;
  repeatUntil(signal: AbortSignal): Promise<void>;
}

export function serveLinks(context: SweepContext, used: Pick<Used, 'cluster' | 'argo' | 'github'>): ServeLinks {
  const prover: Prover = {
    name: 'serve',
    prove: (asked) => proveLinks(context, { ...used, sweeps: true }, asked),
  };
  return {
    async check() {
      const proofs = await proveAndStore(context, prover, { v: 1, kind: 'check' });
      // A table that fails is among the proofs.
      await copyToGuard(context).catch(() => undefined);
      return proofs;
    },
    async repeatUntil(signal) {
      const schedule = { startedAt: Date.now() };
      while (!signal.aborted) {
        await repeatProofs(context, prover, schedule);
        await sleep(LOOK_EVERY_MS, undefined, { signal }).catch(() => undefined);
      }
    },
  };
}
