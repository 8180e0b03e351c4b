// What a replayed push did to one Application.

import type { Application, Operation } from '../../argocd/application.js';
import { differingResources, infoOf } from '../../argocd/status.js';
import type { Patch } from '../../common/ports.js';
import { HIDDEN, withoutUrlSecrets } from '../../common/redact.js';
import { driftText } from '../../drift/drift.js';
import { type AppCache, fingerprintIn } from '../../gate/table/cache.js';
import type { CursorOf } from '../../gate/table/cursor.js';
import type { Outcome } from '../../gate/table/decisions.js';
import { isZeroSha } from '../../git/events.js';
import { unlessMissing } from '../../git/host.js';
import { shortSha } from '../../git/objects.js';
import { TAGS } from '../../git/refs.js';
import { staysUngated } from '../../watch/changes.js';
import { fallbackNote, type Impact, movedReason, UNCHANGED } from '../affected/impact.js';
import type { RecordedPush } from '../files/deliveries.js';
import type { GitSource } from './git.js';

export interface ReplayImpact extends Impact {
  /** The write that moves the Application, as a JSON merge patch. Its sources' options are hidden. */
  patch: Patch | null;
  /** Every write in order. */
  patches: Patch[];
  /** A decision that ended has an `outcome` and a `message`. One that is still open has `waitingFor`. */
  outcome?: Outcome;
  message?: string;
  waitingFor?: string;
  /** The resources whose hand edits the push left alone, or the fields that its sync kept. */
  keeps?: string[];
}

interface Evidence {
  event: RecordedPush;
  source: GitSource;
  /** The Application's cache before the push. */
  start: AppCache;
  /** Its cache after the push. */
  cache: AppCache;
  /** As it is after the push. */
  app?: Application;
  patches: Patch[];
  cursorOf: CursorOf;
  /** Whether a source follows the pushed ref. */
  concerns(source: { repo: string; ref: string }): boolean;
}

export function hasMoved(start: AppCache | undefined, { decision, standing }: AppCache): boolean {
  // At first sight, the files that a rollback turned down look like a change.
  const staysBack = standing?.state === 'rolled back' && decision?.end?.outcome === 'superseded';
  return decision?.cause === 'changed' && decision.number !== start?.decision?.number && !staysBack;
}

export async function impactOf(evidence: Evidence): Promise<Partial<ReplayImpact>> {
  const { start, cache, app, concerns } = evidence;
  const patches = evidence.patches.map(withoutSecrets);
  const { decision, sources, heads, standing } = cache;
  const followed = [...sources.keys()].filter((at) => sources[at] && concerns(sources[at]));
  const commit = heads[followed[0] ?? 0]?.commit;
  const revision = commit && !isZeroSha(commit) ? commit : null;
  if (!decision || !hasMoved(start, cache)) {
    const keeps = app && !cache.mode && standing?.state === 'drifted' ? differingResources(app) : [];
    return { revision, reason: whyUnmoved(evidence, followed[0] ?? 0), ...(keeps[0] && { keeps }) };
  }
  const { files, fileCount, through, end, overwritten, kept } = decision;
  return {
    revision,
    affected: true,
    reason: await whyMoved(evidence, followed, fileCount),
    ...{ files, fileCount, through },
    patch: patches.findLast(({ metadata, operation }) => metadata ?? infoOf(operation as Operation, 'keep')) ?? null,
    patches,
    ...(end ? { outcome: end.outcome, message: end.message } : { waitingFor: standing?.reason ?? 'a first reconcile' }),
    ...(kept && { keeps: kept.resources }),
    ...(overwritten && { drift: overwritten, warnings: [`overwrites ${driftText(overwritten)}`] }),
  };
}

const SOURCE_OPTIONS = ['helm', 'kustomize', 'directory', 'plugin'];

/** A patch repeats the Application's sources. */
function withoutSecrets(patch: Patch): Patch {
  return JSON.parse(JSON.stringify(patch), (key, value: unknown) => {
    if (value && SOURCE_OPTIONS.includes(key)) return HIDDEN;
    return typeof value === 'string' ? withoutUrlSecrets(value) : value;
  });
}

async function whyMoved(evidence: Evidence, followed: number[], fileCount: number): Promise<string> {
  const { event, source, start, cache } = evidence;
  const commitBefore = (at: number): string => start.heads[at]?.commit ?? start.baseline[at] ?? '';
  const [first = 0] = followed;
  const from = commitBefore(first);
  if (from === '' || isZeroSha(from)) return 'its ref is new';
  if (fileCount === 0 && !(await unlessMissing(source.git.commit(event.repo, from)))) {
    const fix = source.path === undefined ? '' : '; fetch it into --repo to compare';
    return `it is at ${shortSha(from)}, which cannot be read, so it counts as changed${fix}`;
  }
  const moved = followed.map((at) => {
    const earlier = start.heads[at]?.fingerprint ?? fingerprintIn(cache, at, commitBefore(at));
    const { ungated = false, fallback } = cache.heads[at] ?? {};
    return { ...cache.sources[at], ungated: staysUngated(ungated, earlier), fallback };
  });
  // With no head in its cache yet, it was compared from the commit in its own status.
  const startsElsewhere = !start.heads[first] && from !== event.push.before;
  return movedReason(fileCount, moved) + (startsElsewhere ? ` (since ${shortSha(from)}, where it is)` : '');
}

function whyUnmoved({ event, start, cache, cursorOf }: Evidence, index: number): string {
  if (cache.standing?.state === 'rolled back') return "a person's rollback stands";
  const source = cache.sources[index];
  const head = source ? cursorOf(source)?.head : undefined;
  if (head && head.name !== event.push.ref && head.name.startsWith(TAGS)) {
    return `${source?.ref} resolves to ${head.name.slice(TAGS.length)}, and ${UNCHANGED} there`;
  }
  const wasThere = head && !start.heads[index] && start.baseline[index] === head.commit;
  return wasThere ? `it is at ${shortSha(head.commit)} already` : UNCHANGED + fallbackNote(cache.heads);
}
