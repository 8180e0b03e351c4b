import type { Application } from './argocd/application.js';
import type { AppConfig } from './config/config.js';
import { reopened } from './modes/next-step.js';
import type { Problem } from './problem.js';
import { type AppRecord, awaitsItsStage, isPlanned } from './record/schema.js';
import { suspendable } from './record/situation.js';
import { judged } from './rollout/verdict.js';
import type { Cursor } from './watch/cursor.js';

/** Whether apply should read this Application. The sweep's own copy is too old to act on, but tells whom to ask about. */
export function needsLook(
  record: AppRecord,
  app: Application,
  config: AppConfig,
  dryRun: boolean,
  now: number,
): boolean {
  const { target } = record;
  if (record.refusal || !isPlanned(record)) return false;
  if (target.end) {
    const run = suspendable({ record, app, config, now }, [], judged);
    return 'question' in run || run.result !== record || reopened(record, app, config, now) !== record;
  }
  if (dryRun) return !target.rehearsed;
  return !awaitsItsStage(record) || !target.progress.first;
}

/** What keeps an Application from being served, if anything. */
export function problemOf(
  record: AppRecord,
  cursorOf: (source: { repo: string; ref: string }) => Cursor | undefined,
): Problem | undefined {
  const { end } = record.target;
  const refused =
    end?.outcome === 'refused' ? { code: 'refused', message: end.message, fix: end.fix ?? '' } : undefined;
  const ofRef = record.sources.map((source) => source && cursorOf(source)?.problem).find(Boolean);
  return record.refusal ?? record.problem ?? ofRef ?? record.held ?? refused;
}
