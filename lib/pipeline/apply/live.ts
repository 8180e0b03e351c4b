import { type Application, parseApplication } from '../../core/argocd/application.js';
import { syncWindowState } from '../../core/argocd/sync-windows.js';
import { type AppConfig, configKey, configOf } from '../../core/config/config.js';
import { parseSelector, selects } from '../../core/kubernetes/selector.js';
import { nextStep } from '../../core/modes/next-step.js';
import type { AppRecord } from '../../core/record/schema.js';
import type { Question } from '../../core/record/situation.js';
import { type Answer, type Situation, suspendable } from '../../core/record/situation.js';
import { type Step, wait } from '../../core/record/step.js';
import type { Settings } from '../../core/settings.js';
import type { ApplyContext } from '../context.js';
import { descendsFrom, unlessMissing } from '../git/ancestry.js';
import { treesOf } from '../git/trees.js';
import { fingerprintAt } from '../git/walks.js';

// Reading what a mode needs to know.

const ANCESTRY_STEPS = 50;

export interface Live {
  app: Application;
  config: AppConfig;
}

/** What became of the Application that a record describes. For all but `current`, the next sweep revises the record. */
export type Found = (Live & { is: 'current' | 'edited' }) | { is: 'gone' | 'malformed' | 'deselected' };

export function splitName(app: string): [namespace: string, name: string] {
  const [namespace = '', name = ''] = app.split('/');
  return [namespace, name];
}

export async function readLive({ cluster, settings }: ApplyContext, record: AppRecord): Promise<Found> {
  const raw = await cluster.getApplication(...splitName(record.app));
  if (raw === undefined) return { is: 'gone' };
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) return { is: 'malformed' };
  const app = parsed.application;
  if (app.metadata.uid !== record.uid) return { is: 'gone' };
  if (!isServed(app, settings)) return { is: 'deselected' };
  const config = configOf(app, settings);
  return { is: configKey(app, config) === record.key ? 'current' : 'edited', app, config };
}

function isServed({ metadata }: Application, { namespaces, selector }: Settings): boolean {
  const parsed = parseSelector(selector ?? '');
  return namespaces.includes(metadata.namespace) && 'selector' in parsed && selects(parsed.selector, metadata.labels);
}

/** Runs a decision, fingerprinting only those revisions that it turns out to ask about. */
export async function informed<T>(
  context: ApplyContext,
  record: AppRecord,
  live: Live,
  decide: (situation: Situation) => T,
): Promise<T> {
  const answers: Answer[] = [];
  const sighting = { app: live.app, config: live.config, record, now: context.clock.now() };
  for (;;) {
    const run = suspendable(sighting, answers, decide);
    if ('result' in run) return run.result;
    answers.push({ ...run.question, yes: await askGit(context, record, run.question) });
  }
}

async function askGit(
  { git }: ApplyContext,
  record: AppRecord,
  { about, index, revision }: Question,
): Promise<boolean> {
  const [source, position] = [record.sources[index], record.positions[index]];
  if (!source || !position?.revision) return false;
  if (about === 'ancestry') return descendsFrom(git, source.repo, revision, position.revision, ANCESTRY_STEPS);
  const watch = { paths: source.paths, ignore: record.ignore };
  const found = await unlessMissing(fingerprintAt(treesOf(git, source.repo), revision, watch, false));
  return found !== undefined && found.digest === position.fingerprint;
}

export async function decideStep(context: ApplyContext, record: AppRecord, live: Live): Promise<Step> {
  const step = await informed(context, record, live, nextStep);
  return step.kind === 'write' && record.mode === 'sync' ? withinSyncWindow(context, live.app, step) : step;
}

/** Argo CD would hold our operation, and a held operation also blocks a person's emergency sync. */
async function withinSyncWindow(
  { cluster, settings, clock }: ApplyContext,
  app: Application,
  step: Step,
): Promise<Step> {
  const namespace = app.status?.controllerNamespace ?? settings.argocdNamespace;
  const project = await cluster.getProject(namespace, app.spec.project || 'default');
  const window = project === undefined ? undefined : syncWindowState(project, app, clock.now());
  return !window || window.open ? step : wait(`the sync window: ${window.reason}`);
}
