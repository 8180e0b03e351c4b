import { z } from 'zod';
import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, hasSourceList, sourcesOf } from '../argocd/application.js';
import { resolvedAs } from '../argocd/short-sha.js';
import { isCommitSha, mayBeSha } from '../git/objects.js';
import { LIMITS } from '../limits.js';

/** A guess, for a source that is not served anyway. Digits alone are more likely a tag such as `20260131`. */
export function looksLikeSha(revision: string | undefined): revision is string {
  if (revision === undefined) return false;
  return isCommitSha(revision) || (/^[0-9a-f]{7,40}$/i.test(revision) && !/^\d+$/.test(revision));
}

function parseJson(text: string): unknown {
  if (text.length > LIMITS.annotationLength) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const trackList = z.array(z.string().nullable());

/** The ref that each source followed before it was pinned; null where `pathgate/track` names none. */
export function parseTrack(app: Application): { refs: (string | null)[] } | { error: string } {
  const sources = sourcesOf(app);
  const text = annotation(app, ANNOTATIONS.track)?.trim();
  const fixed = sources.map((source, index) => mayBeSha(source.targetRevision) && !isSeenAsName(app, index));
  if (!text || !fixed.includes(true)) return { refs: sources.map(() => null) };

  const listed = text.startsWith('[') ? trackList.safeParse(parseJson(text)).data : [text];
  if (!listed) return { error: 'it is not a JSON array of refs and nulls' };
  // A source that was appended later has no entry yet, which is harmless while it still follows a ref.
  const onlyAppended = listed.length < sources.length && !fixed.slice(listed.length).includes(true);
  if (listed.length !== sources.length && !onlyAppended) {
    return { error: `it has ${listed.length} entries for ${sources.length} sources` };
  }
  const refs = sources.map((_, index) => listed[index]?.trim() || null);
  return refs.some((ref) => isCommitSha(ref ?? undefined)) ? { error: 'it names a commit, not a ref' } : { refs };
}

function isSeenAsName(app: Application, index: number): boolean {
  return !isCommitSha(sourcesOf(app)[index]?.targetRevision) && resolvedAs(app, index) === 'name';
}

/**
 * The commit that each source is fixed at, as it is written. Until Argo CD has resolved a revision that may be short,
 * it is a rollback where there was a pin, and elsewhere a name: Git will say if there is no such ref.
 */
export function fixedCommits(app: Application): (string | undefined)[] {
  return sourcesOf(app).map(({ targetRevision: revision }, index) => {
    if (isCommitSha(revision)) return revision;
    if (!mayBeSha(revision)) return undefined;
    const track = parseTrack(app);
    const tracked = 'refs' in track ? track.refs[index] : undefined;
    const wasPinned = tracked !== revision && Boolean(tracked ?? parsePinned(app)?.revisions[index]);
    const seen = resolvedAs(app, index);
    return (seen ? seen === 'commit' : wasPinned) ? revision : undefined;
  });
}

export function formatTrack(app: Application, refs: (string | null)[]): string {
  return hasSourceList(app) && refs.length > 1 ? JSON.stringify(refs) : (refs[0] ?? '');
}

const pinned = z.object({ v: z.literal(1), decision: z.string(), revisions: z.array(z.string().nullable()) });

/**
 * What pathgate last pinned. It is written in the same patch as the pin, so a pin that differs from it
 * is known to be a person's, also after a crash or the loss of the table.
 */
export type Pinned = z.infer<typeof pinned>;

export function parsePinned(app: Application): Pinned | undefined {
  const parsed = pinned.safeParse(parseJson(annotation(app, ANNOTATIONS.pinned) ?? '')).data;
  return parsed?.revisions.length === sourcesOf(app).length ? parsed : undefined;
}

export function formatPinned(decision: string, revisions: (string | null)[]): string {
  return JSON.stringify({ v: 1, decision, revisions } satisfies Pinned);
}

/** A person has set another pin than pathgate's. */
export function isRolledBack(app: Application): boolean {
  const ours = parsePinned(app)?.revisions;
  return fixedCommits(app).some((commit, index) => commit && ours?.[index] && ours[index] !== commit);
}

/** Whether this decision wrote the last pin, even if a crash kept that off its record. */
export function wasPinnedBy(app: Application, decision: string): boolean {
  return parsePinned(app)?.decision === decision;
}
