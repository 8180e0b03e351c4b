// A link is something outside pathgate that a push needs on its way: a right, a route, a secret or a setting.

import { z } from 'zod';
import { messageOf } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { storedObject } from '../../common/values.js';

/** What a try of one link has shown. */
export interface Proof {
  /** The link's stable code, such as `patch` or `webhook`. */
  link: string;
  /** `unknown`: pathgate cannot tell, and the message says why. */
  outcome: 'ok' | 'broken' | 'unknown';
  /** What was seen. */
  message: string;
  /** The cure, or for `unknown` how a person can tell. */
  fix?: string;
}

/** A proof, with the functions that gave it alike. */
export interface Link extends Proof {
  where: string[];
}

export const proofSchema = storedObject({
  link: z.string(),
  outcome: z.enum(['ok', 'broken', 'unknown']),
  message: z.string(),
  fix: z.string().optional(),
});

export const linkSchema = proofSchema.extend({ where: z.array(z.string()) });

/** How long the proofs of one function may take. `check` must answer within a minute. */
export const PROOF_MS = 35_000;
const LONGEST_TEXT = 1000;

export function holds(link: string, message: string): Proof {
  return { link, outcome: 'ok', message };
}

/** An adapter's error names its own cure. */
export function brokenBy(link: string, error: unknown): Proof {
  return { link, outcome: 'broken', message: messageOf(error) };
}

export function isBroken({ outcome }: Proof): boolean {
  return outcome === 'broken';
}

/** Never throws, and answers by `deadline`, in epoch milliseconds. */
export async function tryLink(link: string, deadline: number, prove: () => Promise<Proof | Proof[]>): Promise<Proof[]> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<Proof>((resolve) => {
    const fix = 'check the route to it and its load, and run "pathgate check" again';
    timer = setTimeout(resolve, deadline - Date.now(), {
      link,
      outcome: 'broken',
      message: 'no answer came in time',
      fix,
    });
  });
  try {
    return [await Promise.race([prove(), late])].flat();
  } catch (error) {
    return [brokenBy(link, error)];
  } finally {
    clearTimeout(timer);
  }
}

/** What several functions say alike becomes one. Its texts are cut, since they go into the table and the Guard. */
export function merged(proofsOf: [where: string, proofs: Proof[]][]): Link[] {
  const links = new Map<string, Link>();
  for (const [where, proofs] of proofsOf) {
    for (const proof of proofs.map(shortened)) {
      const key = JSON.stringify(proof);
      links.set(key, { ...proof, where: [...new Set([...(links.get(key)?.where ?? []), where])] });
    }
  }
  return [...links.values()];
}

export function shortened({ link, outcome, message, fix }: Proof): Proof {
  const cut = (text: string): string => clipped(text, LONGEST_TEXT);
  return { link: cut(link), outcome, message: cut(message), ...(fix && { fix: cut(fix) }) };
}
