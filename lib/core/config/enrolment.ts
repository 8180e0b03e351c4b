import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, hasSourceList, sourcesOf } from '../argocd/application.js';
import { type Owner, ownerOf } from '../argocd/ownership.js';
import { shortSha } from '../git/objects.js';
import type { Patch } from '../ports.js';
import type { Problem } from '../problem.js';
import type { Mode, Settings } from '../settings.js';
import { configOf, prunePolicy } from './config.js';
import { fixedCommits, parsePinned, parseTrack } from './pin-annotations.js';

export type EnrolmentMode = Exclude<Mode, 'off'>;

/** What `enroll` or `release` would do to one Application. */
export type Plan =
  | { action: 'write'; change: string; patch: Patch; warnings: string[] }
  | { action: 'none'; change: string }
  | { action: 'refuse'; problems: Problem[] };

/** An Application that is gated keeps its mode. Otherwise the choice is the one that changes least. */
export function defaultEnrolmentMode(app: Application): EnrolmentMode {
  const present = annotation(app, ANNOTATIONS.mode)?.trim();
  if (present === 'pin' || present === 'sync') return present;
  const owner = ownerOf(app);
  if (owner?.kind === 'ApplicationSet' && sourcesOf(app).length > 1) return 'sync';
  return autoSyncIsOn(app) || !owner ? 'pin' : 'sync';
}

/** The Application as it would be, for `doctor` to judge. An owner is taken to have been changed as advised. */
export function asEnrolled(app: Application, mode: EnrolmentMode): Application {
  const { metadata, spec } = app;
  const advised = mode === 'pin' && ownerOf(app) && { [ANNOTATIONS.ownerIgnoresPin]: 'true' };
  const stopped = { ...spec.syncPolicy, automated: { ...spec.syncPolicy?.automated, enabled: false } };
  return {
    ...app,
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...advised, [ANNOTATIONS.mode]: mode } },
    spec: mode === 'sync' ? { ...spec, syncPolicy: stopped } : spec,
  };
}

export interface EnrolmentFacts {
  /** What `doctor` holds against the Application as it would be. */
  objections: Problem[];
  /** False once the API server has been seen to drop `automated.enabled`, as CRDs before Argo CD 3.1 do. */
  keepsEnabled: boolean;
}

export function planEnrolment(app: Application, mode: EnrolmentMode, settings: Settings, facts: EnrolmentFacts): Plan {
  const stopsAutoSync = mode === 'sync' && autoSyncIsOn(app);
  const present = configOf(app, settings);
  if (annotation(app, ANNOTATIONS.mode)?.trim() === mode && !present.problem) {
    return { action: 'none', change: `already in mode ${mode}` };
  }
  const problems = [...obstacles(app, mode, settings), ...facts.objections];
  if (problems.length > 0) return { action: 'refuse', problems };

  const { prune, allowEmpty } = prunePolicy(app);
  const moved = stopsAutoSync && !facts.keepsEnabled;
  const policy = { [ANNOTATIONS.prune]: prune ? 'true' : null, [ANNOTATIONS.allowEmpty]: allowEmpty ? 'true' : null };
  return {
    action: 'write',
    change: `mode ${mode}${stopsAutoSync ? ", with Argo CD's auto-sync turned off" : ''}`,
    patch: {
      metadata: { annotations: { [ANNOTATIONS.mode]: mode, ...(moved && policy) } },
      ...(stopsAutoSync && { spec: { syncPolicy: { automated: moved ? null : { enabled: false } } } }),
    },
    warnings: enrolmentWarnings(app, mode),
  };
}

function obstacles(app: Application, mode: EnrolmentMode, settings: Settings): Problem[] {
  if (app.metadata.deletionTimestamp) {
    return [{ code: 'being-deleted', message: 'It is being deleted.', fix: 'Leave it out.' }];
  }
  const { owner, sources } = configOf(asEnrolled(app, mode), settings);
  if (sources.length > 0 && !sources.some(Boolean)) {
    const message = `None of its sources follows a ref on ${settings.githubServerUrl}, so pathgate would never move it.`;
    return [{ code: 'nothing-to-gate', message, fix: 'Leave it out, or set GITHUB_SERVER_URL to your GitHub.' }];
  }
  if (!owner) return [];
  const message = `The ${owner.kind} ${owner.name} owns it, and would undo a change made here.`;
  return [{ code: 'owned', message, fix: changeInOwner(app, mode, owner) }];
}

/** Several lines: a sentence, and the YAML to merge. It names no Application, so that siblings share it. */
function changeInOwner(app: Application, mode: EnrolmentMode, owner: Owner): string {
  const manifest = [
    'metadata:',
    '  annotations:',
    `    ${ANNOTATIONS.mode}: ${mode}`,
    ...(mode === 'pin' ? [`    ${ANNOTATIONS.ownerIgnoresPin}: "true"`] : []),
    ...(mode === 'sync' && autoSyncIsOn(app)
      ? [
          'spec:',
          '  syncPolicy:',
          '    automated:',
          `      enabled: false # before Argo CD 3.1: remove automated, and use ${ANNOTATIONS.prune}`,
        ]
      : []),
  ];
  const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
  const revisions = hasSourceList(app) ? '.spec.sources[].targetRevision' : '.spec.source.targetRevision';
  if (owner.kind === 'ApplicationSet') {
    const ignoring = [
      'ignoreApplicationDifferences:',
      `  - jsonPointers: [${hasSourceList(app) ? '/spec/sources/0' : '/spec/source'}/targetRevision]`,
      'preservedFields:',
      `  annotations: [${ANNOTATIONS.track}, ${ANNOTATIONS.pinned}]`,
    ];
    const spec = [...(mode === 'pin' ? ignoring : []), 'template:', ...indented(manifest)];
    return [`Merge this into the ApplicationSet ${owner.name}:`, ...indented(['spec:', ...indented(spec)])].join('\n');
  }
  const parent = [
    'spec:',
    '  ignoreDifferences:',
    `    - {group: argoproj.io, kind: Application, jqPathExpressions: ["${revisions}"]}`,
    '  syncPolicy:',
    '    syncOptions: [RespectIgnoreDifferences=true]',
  ];
  return [
    `Merge this into the manifest from which ${owner.name} deploys it:`,
    ...indented(manifest),
    ...(mode === 'pin' ? [`Before that, merge this into the Application ${owner.name}:`, ...indented(parent)] : []),
  ].join('\n');
}

function enrolmentWarnings(app: Application, mode: EnrolmentMode): string[] {
  if (mode === 'sync' && !autoSyncIsOn(app))
    return ['It is synced by hand today; pathgate will sync each relevant change.'];
  if (mode === 'refresh' || !autoSyncIsOn(app) || !app.spec.syncPolicy?.automated?.selfHeal) return [];
  return [mode === 'pin' ? 'selfHeal is on, so Argo CD will still revert drift.' : 'Without auto-sync, selfHeal ends.'];
}

/** One write gives the refs back and turns pathgate off. It asks nothing of pathgate's state, or of Git. */
export function planRelease(app: Application, settings: Settings): Plan {
  const track = parseTrack(app);
  if ('error' in track) {
    const message = `${ANNOTATIONS.track} does not say which ref to give back: ${track.error}.`;
    const fix = 'Correct the annotation, or set each targetRevision to its ref yourself. Then release it again.';
    return { action: 'refuse', problems: [{ code: 'invalid-track', message, fix }] };
  }
  const bookkeeping = [ANNOTATIONS.track, ANNOTATIONS.pinned];
  if (annotation(app, ANNOTATIONS.mode) === 'off' && bookkeeping.every((key) => annotation(app, key) === undefined)) {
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
  const { mode, owner } = configOf(app, settings);
  const pinned = parsePinned(app)?.revisions;
  const revisions = fixedCommits(app);
  const isAuto = autoSyncIsOn(app);
  const isOutOfSync = app.status?.sync?.status === 'OutOfSync';
  const isRolledBack = refs.some((ref, index) => ref && pinned?.[index] && pinned[index] !== revisions[index]);
  const lostItsRef = revisions.some((revision, index) => pinned?.[index] && !refs[index] && revision);
  const warnings = [
    isAuto && isOutOfSync && refs.some(Boolean) && 'It is OutOfSync, so auto-sync will revert its drift at once.',
    isRolledBack &&
      `It is held at a person's rollback, which ${isAuto ? 'auto-sync will undo at once' : 'the next sync will undo'}.`,
    lostItsRef && `${ANNOTATIONS.track} has no ref for one of its pins, which stays. Set that targetRevision yourself.`,
    mode === 'sync' &&
      !isAuto &&
      `Nothing will sync it until auto-sync is on again, which ${isOutOfSync ? 'reverts its present drift' : 'ends any rollback'}:\n  ${autoSyncCommand(app)}`,
    owner &&
      `The ${owner.kind} ${owner.name} owns it and may bring the mode back. Set ${ANNOTATIONS.mode}: "off" there too.`,
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}

/** Kubernetes allows no name that a shell would read as anything but a word. */
function autoSyncCommand(app: Application): string {
  const automated = app.spec.syncPolicy?.automated ? { enabled: true, ...prunePolicy(app) } : prunePolicy(app);
  const patch = JSON.stringify({ spec: { syncPolicy: { automated } } });
  return `kubectl -n ${app.metadata.namespace} patch applications.argoproj.io ${app.metadata.name} --type merge -p '${patch}'`;
}
