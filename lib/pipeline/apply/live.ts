import { type Application, parseApplication } from '../../core/application.js';
import { describeApplication, type Entry, entryKey } from '../../core/entry.js';
import { isCommitSha } from '../../core/git.js';
import { nextStep } from '../../core/modes/next-step.js';
import { type Situation, type Step, wait } from '../../core/modes/step.js';
import type { AppRecord } from '../../core/record.js';
import { parseSelector, selects } from '../../core/selector.js';
import type { Settings } from '../../core/settings.js';
import { revisionsIn } from '../../core/sources.js';
import { syncWindowState } from '../../core/sync-windows.js';
import type { ApplyContext } from '../context.js';
import { descendsFrom, unlessMissing } from '../git/ancestry.js';
import { treesOf } from '../git/trees.js';
import { fingerprintAt } from '../git/walks.js';

// Reading what a mode needs to know.

const ANCESTRY_STEPS = 50;

export interface Live {
  app: Application;
  entry: Entry;
}

export function splitName(app: string): [namespace: string, name: string] {
  const [namespace = '', name = ''] = app.split('/');
  return [namespace, name];
}

/** Undefined if the Application is not the one that the record describes any more. The next sweep sorts that out. */
export async function readLive({ cluster, settings }: ApplyContext, record: AppRecord): Promise<Live | undefined> {
  const raw = await cluster.getApplication(...splitName(record.app));
  const parsed = raw === undefined ? undefined : parseApplication(raw);
  if (!parsed || 'malformed' in parsed) return undefined;
  const app = parsed.application;
  const entry = describeApplication(app, settings);
  const same = entry.uid === record.uid && isServed(app, settings) && entryKey(app, entry) === record.key;
  return same ? { app, entry } : undefined;
}

function isServed({ metadata }: Application, { namespaces, selector }: Settings): boolean {
  const parsed = parseSelector(selector ?? '');
  return namespaces.includes(metadata.namespace) && 'selector' in parsed && selects(parsed.selector, metadata.labels);
}

/** Asks the mode, fingerprinting only those revisions that it turns out to ask about. */
export async function decideStep(context: ApplyContext, record: AppRecord, live: Live): Promise<Step> {
  const known = new Map<string, boolean>();
  const wanted: [number, string][] = [];
  const hasTargetContent = (index: number, revision: string | undefined): boolean => {
    const position = record.positions[index];
    if (!position || !isCommitSha(revision)) return false;
    if (revision === position.revision) return true;
    const earlier = position.earlier?.find((other) => other.revision === revision);
    const answer = earlier ? earlier.fingerprint === position.fingerprint : known.get(`${index} ${revision}`);
    if (answer === undefined) wanted.push([index, revision]);
    return answer ?? false;
  };
  const learn = async (index: number, revision: string): Promise<void> => {
    const source = record.sources[index];
    if (!source) return;
    const watch = { paths: source.paths, ignore: record.ignore };
    const found = await unlessMissing(fingerprintAt(treesOf(context.git, source.repo), revision, watch, false));
    known.set(`${index} ${revision}`, found !== undefined && found.digest === record.positions[index]?.fingerprint);
  };
  const informed = async <T>(ask: () => T): Promise<T> => {
    for (;;) {
      const answer = ask();
      const [question] = wanted.splice(0);
      if (!question) return answer;
      await learn(...question);
    }
  };

  let argoIsAhead = false;
  for (const [index, source] of live.entry.sources.entries()) {
    const compared = revisionsIn(live.app.status?.sync)[index];
    const target = record.positions[index]?.revision;
    if (record.mode !== 'pin' || !source || source.pin || !target || !isCommitSha(compared)) continue;
    if (await informed(() => hasTargetContent(index, compared))) continue;
    argoIsAhead ||= await descendsFrom(context.git, source.repo, compared, target, ANCESTRY_STEPS);
  }
  const situation: Situation = { ...live, record, hasTargetContent, argoIsAhead, now: context.clock.now() };
  const step = await informed(() => nextStep(situation));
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
