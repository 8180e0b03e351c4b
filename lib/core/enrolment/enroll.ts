import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, hasSourceList } from '../argocd/application.js';
import { policyOf, RESPECT_RULES } from '../argocd/ignore-rules.js';
import { ownerOf } from '../argocd/ownership.js';
import { configOf, prunePolicy } from '../config/config.js';
import { computesRevision, OWNER_HIDES_EDITS } from '../config/owner-problems.js';
import { waivedCodes } from '../config/waivers.js';
import type { Problem } from '../problem.js';
import type { Mode, PathChoice, Settings } from '../settings.js';
import { annotationsFor, changeText, changeToEnrol } from './owner-change.js';
import type { Family, Plan } from './plan.js';

export type EnrolmentMode = Exclude<Mode, 'off'>;

export interface Enrolment {
  mode: EnrolmentMode;
  /** Absent, it stays as it is. */
  paths?: PathChoice;
}

/** An Application that is gated keeps its mode. An owner can only keep a pin by ignoring Git too, so it gets none. */
export function defaultEnrolmentMode(app: Application): EnrolmentMode {
  const present = annotation(app, ANNOTATIONS.mode)?.trim();
  if (present === 'pin' || present === 'sync') return present;
  return ownerOf(app) ? 'sync' : 'pin';
}

/** The Application as it would be, for `doctor` to judge. An owner is taken to have been changed as advised. */
export function asEnrolled(app: Application, enrolment: Enrolment): Application {
  const { mode } = enrolment;
  const { metadata, spec } = app;
  const advised = mode === 'pin' && ownerOf(app) && { [ANNOTATIONS.ownerIgnoresPin]: 'true' };
  const stopped = { ...spec.syncPolicy, automated: { ...spec.syncPolicy?.automated, enabled: false } };
  return {
    ...app,
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...advised, ...annotationsFor(enrolment) } },
    spec: mode === 'sync' ? { ...spec, syncPolicy: stopped } : spec,
  };
}

export interface EnrolmentFacts {
  /** What `doctor` holds against the Application as it would be. */
  objections: Problem[];
  /** False once the API server has been seen to drop `automated.enabled`, as CRDs before Argo CD 3.1 do. */
  keepsEnabled: boolean;
  /** Absent if it has no owner, or there is no such object. */
  family?: Family;
}

export function planEnrolment(app: Application, enrolment: Enrolment, settings: Settings, facts: EnrolmentFacts): Plan {
  const { mode, paths } = enrolment;
  const described = `mode ${mode}${paths ? `, paths ${paths}` : ''}`;
  const stopsAutoSync = mode === 'sync' && autoSyncIsOn(app);
  const present = configOf(app, settings);
  const isSet = Object.entries(annotationsFor(enrolment)).every(
    ([key, value]) => annotation(app, key)?.trim() === value,
  );
  if (isSet && !present.problem) {
    // Whoever followed earlier advice must not hear that all is well.
    const harms = facts.objections.filter(({ code }) => code === OWNER_HIDES_EDITS || code === present.caveat?.code);
    return harms.length > 0
      ? { action: 'refuse', problems: harms }
      : { action: 'none', change: `already in ${described}` };
  }
  const problems = [...obstacles(app, enrolment, settings, facts.family), ...facts.objections];
  if (problems.length > 0) return { action: 'refuse', problems };

  const { prune, allowEmpty } = prunePolicy(app);
  const moved = stopsAutoSync && !facts.keepsEnabled;
  const policy = { [ANNOTATIONS.prune]: prune ? 'true' : null, [ANNOTATIONS.allowEmpty]: allowEmpty ? 'true' : null };
  return {
    action: 'write',
    change: `${described}${stopsAutoSync ? ", with Argo CD's auto-sync turned off" : ''}`,
    patch: {
      metadata: { annotations: { ...annotationsFor(enrolment), ...(moved && policy) } },
      ...(stopsAutoSync && { spec: { syncPolicy: { automated: moved ? null : { enabled: false } } } }),
    },
    warnings: present.mode === mode && !present.problem && paths ? [] : enrolmentWarnings(app, mode),
  };
}

function obstacles(app: Application, enrolment: Enrolment, settings: Settings, found: Family | undefined): Problem[] {
  const { mode } = enrolment;
  if (app.metadata.deletionTimestamp) {
    return [{ code: 'being-deleted', message: 'It is being deleted.', fix: 'Leave it out.' }];
  }
  const { owner, sources } = configOf(asEnrolled(app, enrolment), settings);
  if (sources.length > 0 && !sources.some(Boolean)) {
    const message = `None of its sources follows a ref on ${settings.githubServerUrl}, so pathgate would never move it.`;
    return [{ code: 'nothing-to-gate', message, fix: 'Leave it out, or set GITHUB_SERVER_URL to your GitHub.' }];
  }
  if (!owner) return [];
  const family = found ?? { owner: { ...owner, object: undefined }, chosen: [app] };
  const unpinnable = mode === 'pin' && whyNoPin(app, family);
  if (unpinnable) return [unpinnable];
  const message = [
    `The ${owner.kind} ${owner.name} owns it, and would undo a change made here.`,
    ...(owner.kind === 'ApplicationSet' ? ['The change below enrols every Application that it generates.'] : []),
    ...(mode === 'pin' ? pinCosts(family) : []),
    ...enrolmentWarnings(app, mode),
  ];
  return [
    {
      code: 'owned',
      message: message.join(' '),
      fix: changeText(owner, changeToEnrol(app, enrolment, family), 'Before that'),
    },
  ];
}

function whyNoPin(app: Application, { owner }: Family): Problem | undefined {
  const who = `The ${owner.kind} ${owner.name}`;
  const fix = 'Enrol it with --mode sync.';
  if (hasSourceList(app)) {
    const message = `${who} could keep a pin only by ignoring the whole list of sources, and with it every edit to them in Git.`;
    return { code: 'pin-owned-sources', message, fix };
  }
  const isWaived = waivedCodes(app.metadata.annotations).includes(OWNER_HIDES_EDITS);
  if (owner.kind === 'Application' || !computesRevision(owner) || isWaived) return undefined;
  const message = `${who} computes targetRevision. To keep a pin it would have to ignore that, and a new value from its generator would never arrive.`;
  return { code: OWNER_HIDES_EDITS, message, fix };
}

function pinCosts({ owner }: Family): string[] {
  const { rules, syncOptions } = policyOf(owner);
  const widens = owner.kind === 'Application' && rules.length > 0 && !syncOptions.includes(RESPECT_RULES);
  return [
    `The cost of a pin: an edit to targetRevision in Git will no longer arrive, so follow another ref by editing ${ANNOTATIONS.track} on the Application.`,
    ...(widens ? [`Syncs of ${owner.name} will also leave alone what its other rules ignore.`] : []),
    ...(owner.object === undefined ? [`${owner.name} was not read, so add to its lists and do not replace them.`] : []),
    'Mode sync has no such cost.',
  ];
}

function enrolmentWarnings(app: Application, mode: EnrolmentMode): string[] {
  if (mode === 'sync' && !autoSyncIsOn(app))
    return ['It is synced by hand today; pathgate will sync each relevant change.'];
  if (mode === 'refresh' || !autoSyncIsOn(app)) return [];
  const heals = app.spec.syncPolicy?.automated?.selfHeal === true;
  if (mode === 'pin') return heals ? ['selfHeal is on, so Argo CD will still revert drift.'] : [];
  return [`Mode sync ends selfHeal${heals ? ', which is on' : ''}, and nothing syncs while pathgate is stopped.`];
}
