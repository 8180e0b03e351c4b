// The sentences with which `explain` answers "why did this (not) deploy?".

import type { DriftPolicy } from '../../common/settings.js';
import { firstFew, sentence } from '../../common/text.js';
import { ago } from '../../common/time.js';
import { driftText } from '../../drift/drift.js';
import { revisionsText, shortSha } from '../../git/objects.js';
import { withChain } from '../../watch/inputs/fallback.js';
import { heldText } from '../hold/holds.js';
import type { AppCache } from '../table/cache.js';
import { commitsOf, type Decision } from '../table/decisions.js';
import type { AppStatus } from './application.js';

const NAMES_SHOWN = 2;

/** The first two are only in what release 0d87c60 has logged. */
const CAUSES: Record<string, string> = {
  baseline: 'it was first seen',
  enrolled: 'it was enrolled',
  edited: 'its sources were edited',
  missed: 'Argo CD showed a change that its watched paths had missed',
};

/** Why a decision was made, where no commit is the reason. */
export function causeOf({ cause, orphaned }: Decision): string {
  return orphaned ? 'a force-push orphaned its pin' : (CAUSES[cause] ?? 'its watched files changed');
}

/** The first few changed files. Where another file leads to one, it says which. */
export function filesText(
  { files, fileCount, through }: Pick<Decision, 'files' | 'fileCount' | 'through'>,
  most: number,
): string {
  if (!through) return firstFew(files, most, fileCount);
  const named = files.slice(0, most).map((file) => withChain(file, through.find((one) => one.file === file)?.chain));
  return [
    ...named,
    ...(fileCount > named.length ? [`and ${(fileCount - named.length).toLocaleString('en-US')} more`] : []),
  ].join('; ');
}

function editsIn({ kept, overwritten }: Decision): string[] {
  const verb = overwritten?.doubt ? 'may have overwritten' : 'overwrote';
  return [
    ...(overwritten ? [`that sync ${verb} ${driftText(overwritten)}`] : []),
    ...(kept ? [`${overwritten ? 'it' : 'that sync'} kept ${driftText(kept)}`] : []),
  ];
}

/** What decides how long an Application's drift stays. */
export interface DriftTerms {
  /** Argo CD syncs it only with a permit. */
  isGuarded: boolean;
  isConnected: boolean;
  /** Absent if the Application was not read. */
  onDrift?: DriftPolicy;
}

function fateOfDrift({ isGuarded, isConnected, onDrift }: DriftTerms): string {
  if (!isGuarded) return 'stays until Argo CD next syncs it';
  if (onDrift === 'hold') return 'is kept, and a change to its watched files waits for it';
  if (!isConnected) return 'is kept until its watched files change';
  if (onDrift === 'keep') return 'is kept, also through deployments, until Git changes the same fields';
  return `is kept ${onDrift ? '' : 'at least '}until a change to its watched files renders something new`;
}

export function answerFor(status: AppStatus, cache: AppCache | undefined, terms: DriftTerms, now: number): string[] {
  const { state, reason, sources, drift, hold } = status;
  const { decision, unguardedSync } = cache ?? {};
  const commits = decision?.cause === 'changed' && commitsOf(decision);
  const what =
    decision && (commits ? `${commits} changed ${filesText(decision, NAMES_SHOWN) || 'its files'}` : causeOf(decision));
  const occasion = decision ? [`${what}${decision.through ? ',' : ''} ${ago(decision.createdAt, now)}`] : [];
  const end = decision?.end;
  const ending = end
    ? [`${end.outcome === 'synced' ? '' : `${end.outcome}: `}${end.message}, ${ago(end.at, now)}`, ...editsIn(decision)]
    : [];
  const passedOver = sources
    .filter(({ head, relevant }) => head && relevant && head !== relevant)
    .map(
      ({ ref, head = '' }) => `Since then ${ref} has moved to ${shortSha(head)}, which changed nothing that it watches`,
    );
  const runs = `it runs ${revisionsText(sources.flatMap(({ deployed }) => deployed ?? [])) || 'what Git has'}`;
  const undecided = cache ? 'no commit has changed its files since pathgate first saw it' : runs;
  const atRest = [...(decision ? [...occasion, ...ending] : [undecided]), ...passedOver];
  const fate = fateOfDrift(terms);
  const standsUntil =
    terms.isGuarded && terms.isConnected
      ? 'a change to its watched files renders something new'
      : 'its watched files change again';
  const story = {
    'not served': [`pathgate cannot follow it: ${reason}`],
    failed: [...occasion, reason],
    waiting: [...(decision?.end ? [] : occasion), `it is waiting ${reason}`],
    'rolled back': [...occasion, `then ${reason}`, `that stands until ${standsUntil}`],
    drifted: [...atRest, `drift ${drift?.[0] ? `on ${firstFew(drift, NAMES_SHOWN)}` : reason} ${fate}`],
    'up to date': atRest,
  }[state];
  const resources = unguardedSync?.resources[0] ? ` on ${firstFew(unguardedSync.resources, NAMES_SHOWN)}` : '';
  const unguarded = unguardedSync
    ? [
        unguardedSync.wasWaiting
          ? `Argo CD synced ${revisionsText(unguardedSync.revisions)} ${ago(unguardedSync.at, now)}, for which pathgate would have waited`
          : `Argo CD reverted an edit that pathgate would have kept${resources}, when it synced ${revisionsText(unguardedSync.revisions)} ${ago(unguardedSync.at, now)}`,
      ]
    : [];
  const held = hold ? [`it was ${heldText(hold, now)}`] : [];
  const health = status.live?.health === 'Degraded' ? ['Argo CD says that it is Degraded'] : [];
  return [...story, ...unguarded, ...health, ...held].map(sentence);
}
