import { ANNOTATIONS } from '../argocd/annotations.js';
import { fieldsOf, mapsOf, metadataOf } from '../inputs/fields.js';
import { clipped } from '../util/clipped.js';
import type { Refresh } from './record.js';

// The controller removes the annotation at the end of any run, also of one that began before it was there and so read
// Git from its cache. Its going therefore proves nothing, and a refresh is repeated until it is seen to have an effect.

export type RefreshStep =
  /** `counts`: the annotation was absent, so a run that begins now is the first to see it. */
  | { kind: 'write'; value: string; counts: boolean }
  | { kind: 'wait'; cause?: string }
  | { kind: 'rest'; seconds: number }
  /** `mayBeLate`: a poll or Argo CD's own webhook may have had the set do its work before `from`. */
  | { kind: 'take in'; from: string; mayBeLate: boolean };

/** The rests before the second and the third write. */
const REPEAT_AFTER_MS = [0, 10_000];
const PATIENCE_MS = 30_000;

export function nextRefreshStep(refresh: Refresh, set: unknown, now: number): RefreshStep {
  const present = fieldsOf(metadataOf(set).annotations)[ANNOTATIONS.setRefresh];
  if (present !== undefined) {
    // It stays while the set fails. This change may be the fix, and only another value starts another run.
    const value = String(refresh.at);
    if (refresh.writes === 0 && present !== value) return { kind: 'write', value, counts: false };
    return {
      kind: 'wait',
      cause: now - (refresh.writtenAt ?? refresh.at) < PATIENCE_MS ? undefined : whyUnserved(set),
    };
  }
  if (refresh.watchFrom !== undefined) {
    return { kind: 'take in', from: refresh.watchFrom, mayBeLate: refresh.writes === 1 && !refresh.isFirst };
  }
  const { notBefore = 0 } = refresh;
  if (now < notBefore) return { kind: 'rest', seconds: (notBefore - now) / 1000 };
  return { kind: 'write', value: 'true', counts: true };
}

function whyUnserved(set: unknown): string {
  const conditions = mapsOf(fieldsOf(fieldsOf(set).status).conditions);
  const error = conditions.find(({ type, status }) => type === 'ErrorOccurred' && status === 'True');
  return error
    ? `its controller says: ${clipped(String(error.message))}`
    : 'its controller has not served the refresh. Check that it runs, and watches this namespace';
}

/** `stored` may be for a later change than the step was, which the step then does not count for. */
export function afterWrite(
  stored: Refresh,
  acted: Refresh,
  { counts, watchFrom, now }: { counts: boolean; watchFrom: string; now: number },
): Refresh {
  const writes = counts && stored.at === acted.at ? stored.writes + 1 : stored.writes;
  return { ...stored, writes, writtenAt: now, watchFrom: stored.watchFrom ?? watchFrom };
}

/** Undefined once nothing is owed. */
export function afterTakingIn(stored: Refresh, acted: Refresh, hadEffect: boolean, now: number): Refresh | undefined {
  if (stored.watchFrom !== acted.watchFrom) return stored;
  const next = { ...stored, watchFrom: undefined, cause: undefined };
  if (stored.at !== acted.at || acted.writes === 0) return next;
  const rest = REPEAT_AFTER_MS[acted.writes - 1];
  return hadEffect || rest === undefined ? undefined : { ...next, notBefore: now + rest };
}
