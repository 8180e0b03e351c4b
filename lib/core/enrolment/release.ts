import { ANNOTATIONS, PIN_ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, hasSourceList, sourcesOf } from '../argocd/application.js';
import { policyOf } from '../argocd/ignore-rules.js';
import { configOf, prunePolicy } from '../config/config.js';
import { OWNER_HIDES_EDITS } from '../config/owner-problems.js';
import { fixedCommits, isRolledBack, parsePinned, parseTrack } from '../config/pin-annotations.js';
import { waivedCodes } from '../config/waivers.js';
import { shortSha } from '../git/objects.js';
import type { Settings } from '../settings.js';
import { changeText, manifestToRelease, specToRelease } from './owner-change.js';
import type { Family, Plan } from './plan.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** It asks nothing of pathgate's state, or of Git. `family` is absent if there is no owner. */
export function planRelease(app: Application, settings: Settings, family?: Family): Plan {
  const own = planOwnRelease(app, settings);
  if (!family) return own;
  const { owner } = family;
  const written = annotation(app, ANNOTATIONS.mode)?.trim();
  const isGated =
    ['pin', 'sync'].includes(configOf(app, settings).mode) || annotation(app, ANNOTATIONS.track) !== undefined;
  const comesBack = written !== 'off' && wouldUndo(app, family);
  if (comesBack && written === undefined && !isGated)
    return { action: 'none', change: 'not enrolled; its owner sets no mode' };
  // A rule that is left does not stand in the way of giving the refs back.
  if (!comesBack && own.action !== 'none') return own;

  const spec = waivedCodes(app.metadata.annotations).includes(OWNER_HIDES_EDITS) ? undefined : specToRelease(family);
  if (!comesBack && !spec) return own;
  const who = `The ${owner.kind} ${owner.name}`;
  const isShared = owner.kind === 'ApplicationSet' || (spec && policyOf(owner).rules.some(({ name }) => !name));
  const message = [
    comesBack
      ? `${who} owns it, and would bring the mode back.`
      : `${who} still has what kept a pin, and with that keeps edits in Git from arriving.`,
    ...(owner.object === undefined ? [`It was not read: remove any rule of it that ignores targetRevision, too.`] : []),
    ...(isShared ? ['The change below also concerns its other Applications.'] : []),
    ...(comesBack && app.status?.sync?.status === 'OutOfSync'
      ? ['It is OutOfSync, so auto-sync will then revert its drift.']
      : []),
    ...(comesBack && isRolledBack(app)
      ? ["It is at a person's rollback, which the ref's head will then replace."]
      : []),
    'Make this change, and then release it again.',
  ];
  const fix = changeText(owner, { manifest: comesBack ? manifestToRelease(app) : undefined, spec }, 'Then');
  return { action: 'refuse', problems: [{ code: 'owned', message: message.join(' '), fix }] };
}

/** An ApplicationSet removes what its template lacks. A parent restores only what its manifest has. */
function wouldUndo(app: Application, { owner }: Family): boolean {
  const { updates, preserved } = policyOf(owner);
  if (owner.kind === 'ApplicationSet') return updates && !preserved.includes(ANNOTATIONS.mode);
  const applied = annotation(app, LAST_APPLIED);
  return applied === undefined
    ? annotation(app, ANNOTATIONS.mode) !== undefined
    : applied.includes(`"${ANNOTATIONS.mode}"`);
}

/** One write gives the refs back and turns pathgate off. */
function planOwnRelease(app: Application, settings: Settings): Plan {
  const track = parseTrack(app);
  if ('error' in track) {
    const message = `${ANNOTATIONS.track} does not say which ref to give back: ${track.error}.`;
    const fix = 'Correct the annotation, or set each targetRevision to its ref yourself. Then release it again.';
    return { action: 'refuse', problems: [{ code: 'invalid-track', message, fix }] };
  }
  if (
    annotation(app, ANNOTATIONS.mode) === 'off' &&
    PIN_ANNOTATIONS.every((key) => annotation(app, key) === undefined)
  ) {
    return { action: 'none', change: 'already released' };
  }
  const sources = sourcesOf(app);
  const refs = fixedCommits(app).map((commit, index) =>
    commit && !app.spec.sourceHydrator ? (track.refs[index] ?? undefined) : undefined,
  );
  const moves = refs.flatMap((ref, index) =>
    ref ? `${shortSha(sources[index]?.targetRevision ?? '')} -> ${ref}` : [],
  );
  const spec = hasSourceList(app)
    ? { sources: sources.map((source, index) => (refs[index] ? { ...source, targetRevision: refs[index] } : source)) }
    : { source: { targetRevision: refs[0] } };
  return {
    action: 'write',
    change: ['mode off', ...moves].join(', '),
    patch: {
      metadata: { annotations: { [ANNOTATIONS.mode]: 'off', [ANNOTATIONS.track]: null, [ANNOTATIONS.pinned]: null } },
      ...(moves.length > 0 && { spec }),
    },
    warnings: releaseWarnings(app, refs, settings),
  };
}

/** `refs` has the ref of each source that gets one back. */
function releaseWarnings(app: Application, refs: (string | undefined)[], settings: Settings): string[] {
  const { mode } = configOf(app, settings);
  const pinned = parsePinned(app)?.revisions;
  const revisions = fixedCommits(app);
  const isAuto = autoSyncIsOn(app);
  const isOutOfSync = app.status?.sync?.status === 'OutOfSync';
  const lostItsRef = revisions.some((revision, index) => pinned?.[index] && !refs[index] && revision);
  const warnings = [
    isAuto && isOutOfSync && refs.some(Boolean) && 'It is OutOfSync, so auto-sync will revert its drift at once.',
    refs.some(Boolean) &&
      isRolledBack(app) &&
      `It is at a person's rollback, which ${isAuto ? 'auto-sync will undo at once' : 'the next sync will undo'}.`,
    lostItsRef && `${ANNOTATIONS.track} has no ref for one of its pins, which stays. Set that targetRevision yourself.`,
    mode === 'sync' &&
      !isAuto &&
      `Nothing will sync it until auto-sync is on again, which ${isOutOfSync ? 'reverts its present drift' : 'ends any rollback'}:\n  ${autoSyncCommand(app)}`,
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}

/** Kubernetes allows no name that a shell would read as anything but a word. */
function autoSyncCommand(app: Application): string {
  const automated = app.spec.syncPolicy?.automated ? { enabled: true, ...prunePolicy(app) } : prunePolicy(app);
  const patch = JSON.stringify({ spec: { syncPolicy: { automated } } });
  return `kubectl -n ${app.metadata.namespace} patch applications.argoproj.io ${app.metadata.name} --type merge -p '${patch}'`;
}
