import { type RecordedPush, readDeliveries } from '../analysis/files/deliveries.js';
import { asLines, type Warning } from '../analysis/fleet/left-out.js';
import { readAnswers } from '../analysis/replay/answers.js';
import { regenerationWarnings, withExpandedSets } from '../analysis/replay/generated.js';
import { gitSource } from '../analysis/replay/git.js';
import type { ReplayImpact } from '../analysis/replay/impact.js';
import { type Replay, replay } from '../analysis/replay/replay.js';
import { ANNOTATIONS } from '../argocd/annotations.js';
import type { Operation } from '../argocd/application.js';
import { NOTES } from '../argocd/notes.js';
import { revisionsIn } from '../argocd/sources.js';
import type { Patch } from '../common/ports.js';
import { firstFew, printable } from '../common/text.js';
import { fieldsOf, isPlainObject, mapsOf } from '../common/values.js';
import { isFailure } from '../gate/table/decisions.js';
import { openLocalGit } from '../git/checkout/local-git.js';
import { isZeroSha } from '../git/events.js';
import type { GitHost } from '../git/host.js';
import { isCommitSha, shortSha } from '../git/objects.js';
import { BRANCHES, TAGS } from '../git/refs.js';
import { githubApiUrl } from '../hosts/environment.js';
import { fleetFrom } from './fleet.js';
import type { HelmFlags, SettingsOptions } from './options.js';
import { warningLines, warningsAsJson } from './output/blocks.js';
import { type Column, impactLines, shortNames } from './output/impact-table.js';
import { paint, printJson, warn, wrapped } from './output/terminal.js';

export interface ReplayOptions extends HelmFlags, SettingsOptions {
  apps?: string;
  repo?: string;
  answers?: string;
  json?: boolean;
  all?: boolean;
}

export async function runReplay(paths: string[], options: ReplayOptions): Promise<void> {
  const deliveries = await readDeliveries(paths);
  const pushes = deliveries.filter((delivery) => 'push' in delivery);
  const github = await githubIfSignedIn();
  const given = await fleetFrom(options);
  const argo = options.answers === undefined ? undefined : await readAnswers(options.answers);
  const clone = options.repo === undefined ? undefined : { path: options.repo, git: await openLocalGit(options.repo) };
  try {
    const source = gitSource({ clone, github }, pushes);
    const fleet = await withExpandedSets(given, source, pushes);
    const warnings = [...fleet.findings, ...(await regenerationWarnings(fleet, source, pushes))];
    if (options.json) for (const line of asLines(warnings)) warn(line);
    const result = await replay(deliveries, fleet, source, argo);
    for (const fault of result.faults) warn(`A step failed for ${fault}`);
    if (options.json) printJson(asJson(result, warnings));
    else process.stdout.write(asText(result, options.all === true, warnings));
  } finally {
    await clone?.git.close();
  }
}

async function githubIfSignedIn(): Promise<GitHost | undefined> {
  const { env } = process;
  if (!env.GITHUB_TOKEN?.trim() && !env.GITHUB_APP_ID?.trim()) return undefined;
  const { credentialsFromEnvironment } = await import('../git/github/credentials.js');
  const { githubHost } = await import('../git/github/host.js');
  const { fixedConnection } = await import('../git/github/tokens.js');
  return githubHost(fixedConnection(githubApiUrl(env), credentialsFromEnvironment(env)));
}

const SUBJECT_LENGTH = 50;

export function asJson({ played, assumptions }: Replay, warnings: Warning[]): object {
  return {
    decisions: played.flatMap(({ impacts }, at) => impacts.map((impact) => ({ ...impact, event: at + 1 }))),
    events: played.map(({ delivery }, at) => {
      const recording = { event: at + 1, file: delivery.file, delivery: delivery.id };
      if ('event' in delivery) return { ...recording, type: delivery.event };
      const { ref, before, after } = delivery.push;
      return { ...recording, type: 'push', repository: delivery.repo, ref, before, after };
    }),
    assumptions,
    ...warningsAsJson(warnings),
  };
}

export function asText({ played, assumptions }: Replay, all: boolean, warnings: Warning[]): string {
  const columns: Column<ReplayImpact>[] = [
    { header: 'PATCH', cell: ({ patch }) => (patch ? patchText(patch) : '') },
    { header: 'RESULT', cell: resultText },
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
  return impacts.flatMap(({ app, affected, keeps = [] }) =>
    // A field's name is long, so each has its own line.
    (affected ? keeps : keeps.slice(0, 1).map(() => firstFew(keeps, 3))).map((what) =>
      paint.cyan(printable(`${short(app)} keeps its hand edit to ${what}`)),
    ),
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
function patchText({ metadata, status, operation }: Patch): string {
  const listed = (revisions: (string | undefined)[]): string => revisions.map((one) => shortSha(one ?? '')).join(', ');
  if (operation) return `sync: ${listed(revisionsIn((operation as Operation).sync).filter(isCommitSha))}`;
  const info = mapsOf(fieldsOf(fieldsOf(fieldsOf(status).operationState).operation).info);
  const permit = info.find(({ name }) => name === NOTES.permit)?.value;
  if (typeof permit === 'string') return `permit: ${listed(permit.split(',').filter(Boolean))}`;
  const annotations = isPlainObject(metadata) && isPlainObject(metadata.annotations) ? metadata.annotations : {};
  const refresh = annotations[ANNOTATIONS.refresh];
  return refresh ? `refresh: ${refresh}${ANNOTATIONS.hydrate in annotations ? ', hydrate' : ''}` : 'status';
}

/** A good end is only assumed, so it is not shown. */
function resultText({ outcome, message, waitingFor, patch, code }: ReplayImpact): string {
  if (!outcome) return code ? 'held' : `waiting for ${waitingFor}`;
  if (isFailure(outcome) || !patch) return code ? outcome : `${outcome}: ${message}`;
  return '';
}
