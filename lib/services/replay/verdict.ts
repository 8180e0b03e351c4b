import type { RecordedPush } from '../../adapters/files/deliveries.js';
import { shortSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { TAGS } from '../../core/git/refs.js';
import type { Patch } from '../../core/ports.js';
import { type AppRecord, awaitsItsStage, type Outcome } from '../../core/record/schema.js';
import type { CursorOf } from '../../core/watch/cursor.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { changedReason, fallbackNote, type Impact, UNCHANGED } from '../impact/impact.js';
import type { GitSource } from './git-source.js';

export interface ReplayImpact extends Impact {
  /** The write that moves the Application, as a JSON merge patch. */
  patch: Patch | null;
  /** Every write in order, such as the refresh that comes before a sync. */
  patches: Patch[];
  /** How the decision ended, and in whose words; or else what it was left waiting for. */
  outcome?: Outcome;
  message?: string;
  waitingFor?: string;
  /** Under the guard: the resources whose manual changes the push left alone. */
  keeps?: string[];
}

/** What a push did to one Application's record. */
export interface Evidence {
  event: RecordedPush;
  source: GitSource;
  /** Whether a source follows the pushed ref. */
  concerns(source: { repo: string; ref: string }): boolean;
  start: AppRecord;
  record: AppRecord;
  affected: boolean;
  patches: Patch[];
  cursorOf: CursorOf;
}

export async function verdictOn(evidence: Evidence): Promise<Partial<ReplayImpact>> {
  const { event, source, record, affected, patches, concerns } = evidence;
  const { target, sources, positions } = record;
  const followed = [...sources.keys()].filter((index) => sources[index] && concerns(sources[index]));
  const index = followed.find((at) => affected && target.moved.includes(at)) ?? followed[0] ?? 0;
  if (!affected) {
    const revision = evidence.start.positions[index]?.revision;
    return { reason: whyNot(evidence, index), revision: revision && !isZeroSha(revision) ? revision : null };
  }

  const doubt = source.doubts.get(event);
  const files = doubt
    ? { files: [], fileCount: 0 }
    : { files: target.files, fileCount: target.fileCount, through: target.through };
  const progress = target.end
    ? { outcome: target.end.outcome, message: target.end.message }
    : { waitingFor: awaitsItsStage(record) ? 'its stage' : (target.waitingFor ?? 'a first look') };
  return {
    affected,
    reason: doubt ? `it may be affected: ${doubt}` : await why(evidence, index),
    ...files,
    revision: positions[index]?.revision ?? null,
    patch: patches.find((patch) => patch.spec ?? patch.operation) ?? patches[0] ?? null,
    patches,
    ...progress,
  };
}

async function why({ event, source, start, record }: Evidence, index: number): Promise<string> {
  const from = start.positions[index]?.revision;
  const { fileCount } = record.target;
  if (!from || isZeroSha(from)) return 'its ref is new';
  if (fileCount === 0 && !(await unlessMissing(source.git.commit(event.repo, from)))) {
    const cure = source.kind === 'repo' ? '; fetch it into --repo to compare' : '';
    return `it is at ${shortSha(from)}, which cannot be read, so it counts as changed${cure}`;
  }
  // Until plan has read a position, it comes from the Application and not from the story.
  const broughtAlong = start.positions[index]?.fingerprint === undefined && source.kind !== 'file lists';
  const since = broughtAlong && from !== event.push.before ? ` (since ${shortSha(from)}, where it is)` : '';
  return changedReason(start, record) + since;
}

function whyNot({ event, start, record, cursorOf }: Evidence, index: number): string {
  const { end } = record.target;
  if (end?.outcome === 'superseded' && start.target.end?.outcome !== 'superseded') return "a person's rollback stands";
  const source = record.sources[index];
  const head = source ? cursorOf(source)?.head : undefined;
  if (head && head.name !== event.push.ref && head.name.startsWith(TAGS)) {
    return `${source?.ref} resolves to ${head.name.slice(TAGS.length)}, and ${UNCHANGED} there`;
  }
  const wasThere =
    start.positions[index]?.fingerprint === undefined && start.positions[index]?.revision === head?.commit;
  return wasThere && head ? `it is at ${shortSha(head.commit)} already` : UNCHANGED + fallbackNote(record.positions);
}
