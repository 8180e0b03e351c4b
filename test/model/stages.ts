import { type ModelApp, withoutImage } from './argo.js';
import type { World } from './world.js';

// The rollout's promise: no member of a later stage gets content that an earlier stage has not been seen healthy on,
// unless a person promoted it.

export const MAX_PARALLEL = 1;
export const SOAK_MS = 5000;

export const ROLLOUT = `
selector: {matchExpressions: [{key: stage, operator: Exists}]}
timeout: 24h
stages:
  - {name: staging, selector: {matchLabels: {stage: staging}}}
  - {name: canary, selector: {matchLabels: {stage: canary}}, soak: ${SOAK_MS / 1000}s}
  - {name: production, selector: {matchLabels: {stage: production}}, maxParallel: ${MAX_PARALLEL}}
`;

/** What the canary vouches for, going by its health and by what people did. */
export function watchCanary({ git, clock }: World, canary: ModelApp) {
  /** Content, and since when it has been Healthy. */
  const proven = new Map([[canary.live.manifests, 0]]);
  const promoted = new Set<string>();
  /** Content that was Healthy only under an image that a person set after it had arrived. */
  const masked = new Set<string>();
  let masking = false;

  const prove = (content: string) => proven.has(content) || proven.set(content, clock.now());
  canary.onHealthy = () => {
    const content = withoutImage(canary.live.manifests);
    if (masking && canary.live.manifests.includes('+cure')) masked.add(content);
    else prove(content);
  };

  return {
    canary,
    vouchesFor: (commit: string): boolean => [proven, promoted].some((set) => set.has(canary.rendered(commit))),
    /** Health that does not last through the soak proves nothing. */
    degraded(): void {
      const content = withoutImage(canary.live.manifests);
      if (clock.now() < proven.get(content) + SOAK_MS) proven.delete(content);
    },
    editedAfterArrival(): void {
      masking = true;
    },
    /** A newer commit, or `rollout resume`, has the canary judged with the spec that it has now. */
    judgedAfresh(): void {
      masking = false;
      for (const content of masked) prove(content);
      masked.clear();
    },
    promote: (revisions: string[]) => void promoted.add(canary.rendered(revisions)),
    /** A person let production go without the canary. */
    waive(): void {
      for (const { sha } of git.timeline) promoted.add(canary.rendered(sha));
    },
  };
}
