import { setTimeout as sleep } from 'node:timers/promises';
import { type Application, sourcesOf } from '../argocd/application.js';
import { timeOf } from '../argocd/status.js';
import { InputError, type Problem } from '../common/errors.js';
import { printable, sentence } from '../common/text.js';
import { ago } from '../common/time.js';
import { resourcesText } from '../drift/drift.js';
import { configFor, hold } from '../gate/hold/on-call.js';
import { rollBack } from '../gate/hold/rollback.js';
import { keepingEdits, planRollback, type RollbackPlan } from '../gate/hold/rollback-plan.js';
import { isPinned } from '../gate/migrate/modes.js';
import { revisionsText, shortSha } from '../git/objects.js';
import { argoFromEnvironment } from '../hosts/argocd.js';
import { whoAmI } from './installation.js';
import { onCallFrom, selectApplications } from './on-call.js';
import type { SettingsOptions } from './options.js';
import { confirm, paint, printJson, table } from './output/terminal.js';

const POLL_MS = 300;
/** A shorter wait is not worth a line. */
const QUIET_MS = 3000;

export interface RollbackOptions extends SettingsOptions {
  to?: string;
  reason?: string;
  /** Milliseconds. */
  timeout: number;
  yes?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const STILL_PINNED = {
  code: 'still-pinned',
  message: 'it still has the pin of an earlier release',
  fix: "set its targetRevision to the older commit's whole SHA, which stands as a rollback when the pin goes",
};

type Say = (...lines: string[]) => void;

export async function runRollback(typed: string, options: RollbackOptions): Promise<void> {
  const onCall = await onCallFrom(options);
  const [selected] = await selectApplications(onCall.cluster, [typed], onCall.settings);
  if (!selected || 'problem' in selected) throw refusal(typed, selected?.problem);
  const { app: name, application: app } = selected;
  const config = configFor(onCall, app);
  const problem = onCall.refusal(app) ?? (isPinned(app) ? STILL_PINNED : undefined);
  if (problem) throw refusal(name, problem);
  const whole = planRollback(app, config, options.to);
  const plan =
    config.onDrift === 'revert' ? whole : await keepingEdits(whole, app, () => argoFromEnvironment(process.env));
  const { from, to, warnings } = plan;
  const say: Say = (...lines) => void (options.json ? process.stderr : process.stdout).write(`${lines.join('\n')}\n`);
  const finish = (outcome: string, more: object = {}): void => {
    if (options.json) printJson({ app: name, mode: config.mode, from, to, outcome, held: false, warnings, ...more });
  };

  say(paint.bold(printable(`Roll back ${name}, and hold it:`)), ...planLines(app, plan));
  if (options.dryRun) return finish('planned');
  if (!options.yes && !(await confirm('Roll back?'))) {
    say('Nothing was written.');
    process.exitCode = 1;
    return finish('declined');
  }

  const by = whoAmI();
  const reason = options.reason ?? `rollback from ${revisionsText(from)} to ${revisionsText(to)}`;
  const [{ app: heldApp = app, problem: unenforced } = {}] = await hold(onCall, [app], {
    by,
    reason,
    since: Date.now(),
  });
  if (unenforced) throw refusal(name, unenforced);
  const patience = { until: Date.now() + options.timeout, pause: pauser(say) };
  const end = await rollBack(onCall, heldApp, { plan, by: by ?? 'pathgate rollback' }, patience);
  const held = printable(`It is held until "pathgate unhold ${typed}".`);
  if (end.kind === 'failed') {
    process.exitCode = 1;
    process.stderr.write(
      `pathgate: ${printable(sentence(`THE ROLLBACK FAILED for ${name}: ${end.cause}`))}\n${held}\n`,
    );
    return finish('failed', { held: true, cause: end.cause });
  }
  const result = `Argo CD has synced ${revisionsText(to)}.`;
  say(...end.warnings.map((warning) => paint.yellow(printable(warning))), `${paint.green(printable(result))} ${held}`);
  return finish('done', { held: true, warnings: [...warnings, ...end.warnings] });
}

function refusal(name: string, problem: Problem | undefined): InputError {
  return new InputError(
    `Cannot hold ${name} for a rollback. ${sentence(problem?.message ?? '')}\nfix: ${problem?.fix}`,
  );
}

function planLines(app: Application, { from, to, entry, kept, warnings }: RollbackPlan): string[] {
  const sources = sourcesOf(app);
  const deployedAt = timeOf(entry?.deployedAt);
  const when = deployedAt ? `deployed ${ago(deployedAt, Date.now())}` : entry ? '' : 'never deployed';
  const rows = to.map((revision, index) => {
    const { path, chart, ref } = sources[index] ?? {};
    const move =
      from[index] === revision
        ? `stays at ${shortSha(revision)}`
        : `${shortSha(from[index] ?? 'nothing')} -> ${shortSha(revision)}`;
    return ['', chart ?? path ?? `$${ref ?? index + 1}`, move, index === 0 ? when : ''];
  });
  const keeps = kept ? [printable(`It keeps the hand edits to ${resourcesText(kept)}.`)] : [];
  return [table([], rows), ...keeps, ...warnings.map((warning) => paint.yellow(printable(warning)))];
}

function pauser(say: Say): (reason: string) => Promise<void> {
  let [present, since, said] = ['', 0, ''];
  return async (reason) => {
    if (reason !== present) [present, since] = [reason, Date.now()];
    if (reason !== said && Date.now() - since >= QUIET_MS) {
      said = reason;
      say(paint.dim(printable(sentence(`waiting for ${reason}`))));
    }
    await sleep(POLL_MS);
  };
}
