// What release 0d87c60 left on Applications in its modes `pin` and `sync`, both of which now count as `guard`.

import { z } from 'zod';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import {
  type Application,
  annotation,
  autoSyncIsOn,
  hasSourceList,
  ownerOf,
  sourcesOf,
} from '../../argocd/application.js';
import { fixedCommits, resolvedAs } from '../../argocd/sources.js';
import { byAutomation, byPathgate } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import type { Mode } from '../../common/settings.js';
import { isCommitSha, mayBeSha } from '../../git/objects.js';

export const FORMER_MODES = ['pin', 'sync'];

export const FORMER_ANNOTATIONS = {
  /** The ref that each pinned source follows: a name, or a JSON array with null for a source without a pin. */
  track: 'pathgate/track',
  /** What pathgate last pinned. A spec with another commit is a person's rollback. */
  pinned: 'pathgate/pinned',
  ownerIgnoresPin: 'pathgate/owner-ignores-pin',
  prune: 'pathgate/prune',
  allowEmpty: 'pathgate/allow-empty',
} as const;

const list = z.array(z.string().nullable());

function jsonIn(app: Application, key: string): unknown {
  try {
    return JSON.parse(annotation(app, key) ?? '');
  } catch {
    return undefined;
  }
}

export function isPinned(app: Application): boolean {
  return annotation(app, FORMER_ANNOTATIONS.pinned) !== undefined && !app.spec.sourceHydrator;
}

export function lastPinned(app: Application): (string | null)[] {
  return z.object({ revisions: list }).safeParse(jsonIn(app, FORMER_ANNOTATIONS.pinned)).data?.revisions ?? [];
}

/** For each source that is pinned, the ref that it gets back. */
export function refsToGiveBack(app: Application): (string | undefined)[] {
  const text = annotation(app, FORMER_ANNOTATIONS.track)?.trim();
  const tracked = text?.startsWith('[') ? (list.safeParse(jsonIn(app, FORMER_ANNOTATIONS.track)).data ?? []) : [text];
  return sourcesOf(app).map(({ targetRevision }, at) => {
    const ref = tracked[at]?.trim();
    const isCommit = isCommitSha(targetRevision) || (mayBeSha(targetRevision) && resolvedAs(app, at) !== 'name');
    return ref && isCommit && ref !== targetRevision && !isCommitSha(ref) ? ref : undefined;
  });
}

/** The Application with its spec as it will be once its pins are gone. */
export function withRefsBack(app: Application): Application {
  if (!isPinned(app)) return app;
  const refs = refsToGiveBack(app);
  const sources = sourcesOf(app).map((source, at) => (refs[at] ? { ...source, targetRevision: refs[at] } : source));
  return { ...app, spec: { ...app.spec, ...(hasSourceList(app) ? { sources } : { source: sources[0] }) } };
}

/** A pin that pathgate cannot take away. Nothing would ever move it again. */
export function pinProblem(app: Application, mode: Mode): Problem | undefined {
  if (!isPinned(app) && annotation(app, FORMER_ANNOTATIONS.track) === undefined) return undefined;
  const pinned = lastPinned(app);
  const refs = refsToGiveBack(app);
  const isStuck = fixedCommits(app).some((commit, at) =>
    isPinned(app) && mode === 'guard' ? commit && !refs[at] && pinned[at] !== null : refs[at],
  );
  if (!isStuck) return undefined;
  const { track, pinned: key } = FORMER_ANNOTATIONS;
  return {
    code: 'still-pinned',
    message: 'an earlier release has pinned it to a commit, and pathgate cannot give it its ref back',
    fix: `set its targetRevision to the ref, which reverts any drift, and remove the annotations ${track} and ${key}`,
  };
}

/** Mode `sync` had auto-sync turned off, and synced in its place. `wasSync`: so the table says. */
export function lacksAutoSync(app: Application, wasSync = false): boolean {
  if (autoSyncIsOn(app)) return false;
  const mode = annotation(app, ANNOTATIONS.mode)?.trim();
  if (mode) return mode === 'sync';
  return wasSync || byPathgate(app.status?.history?.findLast((one) => byAutomation(one.initiatedBy))?.initiatedBy);
}

/** Where a change of its spec lasts. */
function homeOf(app: Application): string {
  const owner = ownerOf(app);
  if (!owner) return 'its manifest';
  return owner.kind === 'ApplicationSet'
    ? `the template of the ApplicationSet ${owner.name}`
    : `its manifest, which the Application ${owner.name} deploys`;
}

export function autoSyncProblem(app: Application): Problem {
  const isOn = (key: string): boolean => annotation(app, key)?.trim() === 'true';
  const { prune, allowEmpty } = FORMER_ANNOTATIONS;
  const edit = app.spec.syncPolicy?.automated
    ? 'set spec.syncPolicy.automated.enabled to true'
    : `set spec.syncPolicy.automated to {prune: ${isOn(prune)}, allowEmpty: ${isOn(allowEmpty)}}`;
  return {
    code: 'auto-sync-off',
    message: 'it was in mode sync, which is gone, so nothing deploys its changes',
    fix: `in ${homeOf(app)}, ${edit}; or, to sync it by hand from now on, set ${ANNOTATIONS.mode} to guard`,
  };
}

/** What only the Application's owner can do, since pathgate never edits a spec but to take its own pin away. */
export function editsForOwner(app: Application): Problem[] {
  const owner = ownerOf(app);
  const rule = {
    code: 'owner-ignores-pin',
    message: 'its owner ignores its targetRevision for the sake of a pin, so an edit to that in Git does not arrive',
    fix: `once it has its ref back, remove that rule from the ${owner?.kind} ${owner?.name}, and ${FORMER_ANNOTATIONS.ownerIgnoresPin} from ${homeOf(app)}`,
  };
  return [
    ...(lacksAutoSync(app) ? [autoSyncProblem(app)] : []),
    ...(owner && annotation(app, FORMER_ANNOTATIONS.ownerIgnoresPin)?.trim() === 'true' ? [rule] : []),
  ];
}
