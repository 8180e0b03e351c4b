import type { Application } from '../core/argocd/application.js';
import { isRefusal } from '../core/argocd/status.js';

// The guard's refusal, which Argo CD keeps on the Application as a SyncError. Its last sentence is the guard's memory.
// At the first refusal the guard can still see whether the Application was Synced, and it repeats that in each later one.

/** Each is followed by revisions and a full stop. */
export const FINDINGS = {
  /** It went OutOfSync while Git stood still, so that is drift. */
  edited: 'It was changed by hand after it matched',
  /** It went OutOfSync with a new commit. */
  clean: 'It had no manual change at',
} as const;

/** For both RE2 and JavaScript. A hold's reason comes earlier in the message, so it cannot pass for a finding. */
export const FINDING_PATTERN = `(${FINDINGS.edited}|${FINDINGS.clean}) ([^ ]+)[.]$`;

export interface Finding {
  kind: keyof typeof FINDINGS;
  /** Argo CD last showed it Synced at these. */
  revisions: string[];
  sentence: string;
}

/** Undefined if Argo CD shows none. */
export function refusalOn(app: Application): { finding?: Finding } | undefined {
  const message = app.status?.conditions?.find(isRefusal)?.message;
  if (message === undefined) return undefined;
  const [sentence, lead, revisions] = new RegExp(FINDING_PATTERN).exec(message) ?? [];
  if (!sentence || !revisions) return {};
  return {
    finding: { kind: lead === FINDINGS.edited ? 'edited' : 'clean', revisions: revisions.split(','), sentence },
  };
}
