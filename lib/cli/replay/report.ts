import type { RecordedPush } from '../../adapters/files/deliveries.js';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { type Recorded, revisionsIn, sourcesIn } from '../../core/argocd/sources.js';
import { shortSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { BRANCHES, TAGS } from '../../core/git/refs.js';
import { fieldsOf, mapsOf } from '../../core/inputs/fields.js';
import type { Patch } from '../../core/ports.js';
import { isFailure } from '../../core/record/schema.js';
import { firstFew } from '../../core/util/first-few.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import { NOTES } from '../../gate/notes.js';
import type { Warning } from '../../services/fleet/left-out.js';
import type { Replay } from '../../services/replay/replay.js';
import type { ReplayImpact } from '../../services/replay/verdict.js';
import { type Column, impactLines, shortNames, wrapped } from '../output/impact-table.js';
import { paint, printable } from '../output/terminal.js';
import { warningLines, warningsAsJson } from '../output/warnings.js';

const SUBJECT_LENGTH = 50;

export function asJson({ played, applied, assumptions }: Replay, warnings: Warning[]): object {
  return {
    decisions: played.flatMap(({ impacts }, at) => impacts.map((impact) => ({ ...impact, event: at + 1 }))),
    events: played.map(({ delivery }, at) => {
      const recording = { event: at + 1, file: delivery.file, delivery: delivery.id };
      if ('event' in delivery) return { ...recording, type: delivery.event };
      const { ref, before, after } = delivery.push;
      return { ...recording, type: 'push', repository: delivery.repo, ref, before, after };
    }),
    applied,
    assumptions,
    ...warningsAsJson(warnings),
  };
}

export function asText({ played, applied, assumptions }: Replay, all: boolean, warnings: Warning[]): string {
  const columns: Column<ReplayImpact>[] = [
    { header: 'PATCH', cell: ({ patch }) => (patch ? patchText(patch) : '') },
    { header: 'RESULT', cell: (impact) => resultText(impact, applied) },
  ];
  const sections = played.map(({ delivery, impacts }, at) => {
    const title = 'event' in delivery ? delivery.event : titleOf(delivery);
    const none = 'event' in delivery ? 'nothing to decide' : 'no Application follows this ref';
    const lines =
      impacts.length > 0 ? [...impactLines(impacts, columns, all), ...keptLines(impacts)] : [paint.dim(none)];
    return [paint.bold(printable(`${at + 1}. ${title}`)), ...lines.map((line) => `   ${line}`)].join('\n');
  });
  const footer = assumptions.flatMap(wrapped).map(paint.dim).join('\n');
  return `${[...sections, warningLines(warnings, all).join('\n'), footer].filter(Boolean).join('\n\n')}\n`;
}

function keptLines(impacts: ReplayImpact[]): string[] {
  const short = shortNames(impacts);
  return impacts.flatMap(({ app, keeps }) =>
    keeps ? paint.cyan(printable(`${short(app)} keeps its manual change to ${firstFew(keeps, 3)}`)) : [],
  );
}

function titleOf({ repo, push: { ref, before, after }, payload }: RecordedPush): string {
  const isTag = ref.startsWith(TAGS);
  const name = isTag ? `tag ${ref.slice(TAGS.length)}` : ref.replace(BRANCHES, '');
  if (isZeroSha(after)) return `${repo}: ${name} deleted`;
  const what = isZeroSha(before)
    ? `new ${isTag ? name : `branch ${name}`}`
    : `${payload.forced === true ? 'force-push' : 'push'} to ${name}, ${shortSha(before)}..${shortSha(after)}`;
  const message = isPlainObject(payload.head_commit) ? payload.head_commit.message : undefined;
  const subject = [...(typeof message === 'string' ? (message.split(/[\r\n]/, 1)[0] ?? '') : '')];
  const quoted = subject.slice(0, SUBJECT_LENGTH).join('') + (subject.length > SUBJECT_LENGTH ? '…' : '');
  return `${repo}: ${what}${quoted && ` "${quoted}"`}`;
}

/** The field that matters. `--json` has the whole patch. */
function patchText({ spec, operation, metadata, status }: Patch): string {
  const listed = (revisions: (string | undefined)[]): string => revisions.map((one) => shortSha(one ?? '')).join(', ');
  if (isPlainObject(spec)) {
    const sources = isPlainObject(spec.source)
      ? [spec.source as { targetRevision?: string }]
      : sourcesIn(spec as Recorded);
    return `targetRevision: ${listed(sources.map(({ targetRevision }) => targetRevision))}`;
  }
  if (isPlainObject(operation)) return `operation.sync: ${listed(revisionsIn(operation.sync as Recorded))}`;
  const info = mapsOf(fieldsOf(fieldsOf(fieldsOf(status).operationState).operation).info);
  const permit = info.find(({ name }) => name === NOTES.permit)?.value;
  if (typeof permit === 'string') return `permit: ${listed(permit.split(',').filter(Boolean))}`;
  const annotations = isPlainObject(metadata) && isPlainObject(metadata.annotations) ? metadata.annotations : {};
  const refresh = annotations[ANNOTATIONS.refresh];
  return refresh ? `refresh: ${refresh}${ANNOTATIONS.hydrate in annotations ? ', hydrate' : ''}` : 'status';
}

/** In a dry run a good end is only assumed, so it is not shown. */
function resultText({ outcome, message, waitingFor, patch, code }: ReplayImpact, applied: boolean): string {
  if (!outcome) return code ? 'held' : `waiting for ${waitingFor}`;
  if (isFailure(outcome) || !patch) return code ? outcome : `${outcome}: ${message}`;
  return applied ? outcome : '';
}
