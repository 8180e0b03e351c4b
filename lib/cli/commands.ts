// Every command with its flags. Each loads its code only when it runs, so that `--help` is quick.

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { AffectedOptions } from './affected.js';
import type { DoctorOptions } from './doctor.js';
import type { HoldOptions, UnholdOptions } from './hold.js';
import type { RbacOptions, UninstallOptions } from './install.js';
import {
  addChoiceOptions,
  addHelmOptions,
  addOperatorOptions,
  addSettingsOptions,
  collect,
  durationArgument,
  type OperatorOptions,
  reasonArgument,
} from './options.js';
import type { ReplayOptions } from './replay.js';
import type { RollbackOptions } from './rollback.js';
import type { ServeOptions } from './serve.js';

function install(program: Command): void {
  program
    .command('install')
    .description("Put the guard and pathgate's RBAC in the kubeconfig's cluster; it can be run again")
    .option('--export', 'print the objects as YAML, for Git, and change nothing')
    .option('--installation <name>', 'names the objects and the default group (default: default)')
    .option('-n, --namespace <ns...>', 'namespaces of the Applications (default: argocd)')
    .option('--argocd-namespace <ns>', 'where Argo CD runs')
    .addOption(
      new Option('--group <name>', 'bind this group (default: pathgate-<installation>, as on EKS)').conflicts([
        'user',
        'serviceAccount',
      ]),
    )
    .addOption(new Option('--user <name>', 'bind this user').conflicts('serviceAccount'))
    .option('--service-account', 'add a ServiceAccount with a token, and bind that')
    .addOption(new Option('--application-sets', 'add what refreshing ApplicationSets needs').conflicts('onCall'))
    .option('--on-call', 'with --group or --user: give these people the rights to hold, roll back and pause')
    .action(async (options: RbacOptions & { export?: boolean }) => {
      const { runInstall } = await import('./install.js');
      await runInstall(options);
    });

  program
    .command('uninstall')
    .description('Remove all that pathgate put in the cluster; Argo CD carries on alone')
    .option('--installation <name>', 'the installation to remove (default: default)')
    .option('--argocd-namespace <ns>', 'where Argo CD runs (default: argocd)')
    .option('-y, --yes', 'remove without asking')
    .action(async (options: UninstallOptions) => {
      const { runUninstall } = await import('./install.js');
      await runUninstall(options);
    });
}

function numberIn(least: number, most: number, whole = true): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number from ${least} to ${most}.`);
  };
}

function serve(program: Command): void {
  const command = program
    .command('serve')
    .description('Run all of pathgate in this process, against a real cluster and GitHub')
    .option('--port <n>', 'port for POST /webhook and GET /healthz; 0 takes a free one', numberIn(0, 65535), 8080)
    .option('--host <address>', 'address to listen on', '127.0.0.1')
    .option('--state <dir>', 'keep the decision log and caches here across restarts (default: in memory)')
    .option('--sweep-interval <seconds>', 'time between sweeps', numberIn(0.1, 86_400, false), 60)
    .option('--max-writes <n>', 'how many Applications are written at once', numberIn(1, 1000), 10)
    .option('--installation <name>', 'the installation, as "pathgate install" named it (default: default)')
    .option('--dry-run', 'decide and log, but write nothing to the cluster')
    .option('--commit-status', 'post one GitHub commit status for each push')
    .option('--application-sets', 'refresh the ApplicationSets whose Git generators a push concerns')
    .option('--pull-requests', 'keep a preview as a comment on each pull request')
    .addHelpText(
      'after',
      `
Environment:
  GITHUB_WEBHOOK_SECRET           the webhook's secret (required)
  GITHUB_WEBHOOK_SECRET_PREVIOUS  a second secret that is accepted during a rotation
  GITHUB_TOKEN                    or GITHUB_APP_ID with GITHUB_APP_PRIVATE_KEY_FILE
  GITHUB_SERVER_URL               the host in repoURL (default: https://github.com)
  GITHUB_API_URL                  its API, if that is not in the usual place
  KUBECONFIG                      the cluster`,
    );
  addSettingsOptions(command).action(async (options: ServeOptions) => {
    if (!process.env.GITHUB_WEBHOOK_SECRET) {
      command.error('error: GITHUB_WEBHOOK_SECRET is not set. Set it to the secret of the GitHub webhook.');
    }
    const { serve } = await import('./serve.js');
    await serve(options);
  });
}

function status(program: Command): void {
  const command = program
    .command('status')
    .description('Show where each Application stands, with what needs attention first')
    .option('--all', 'list every Application and every problem');
  addOperatorOptions(command).action(async (options: OperatorOptions & { all?: boolean }) => {
    const { runStatus } = await import('./status.js');
    await runStatus(options);
  });
}

function count(text: string): number {
  if (/^[1-9]\d{0,2}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999.');
}

function explain(program: Command): void {
  const command = program
    .command('explain')
    .description('Say why an Application did or did not deploy, and show its recent decisions')
    .argument('<app>', 'name, or namespace/name')
    .option('--limit <n>', 'how many decisions to show', count, 5);
  addOperatorOptions(command).action(async (app: string, options: OperatorOptions & { limit: number }) => {
    const { runExplain } = await import('./explain.js');
    await runExplain(app, options);
  });
}

const WAYS = 'names, --selector or --all';
const ALL = 'every Application that is in the namespaces now';

function hold(program: Command): void {
  const hold = program
    .command('hold')
    .description('Deploy no change to these Applications until unhold; needs only a kubeconfig')
    .requiredOption('--reason <text>', 'shown by status, by explain and in Argo CD', reasonArgument)
    .option('--for <duration>', 'end the hold after this long, such as 90s or 2h', durationArgument)
    .option('--all', ALL);
  addChoiceOptions(hold, WAYS).action(async (names: string[], options: HoldOptions) => {
    const { runHold } = await import('./hold.js');
    await runHold(names, options);
  });

  const unhold = program
    .command('unhold')
    .description('End a hold or a wait for drift, and deliver the newest change; needs only a kubeconfig')
    .option('--all', ALL);
  addChoiceOptions(unhold, WAYS).action(async (names: string[], options: UnholdOptions) => {
    const { runUnhold } = await import('./hold.js');
    await runUnhold(names, options);
  });
}

function rollback(program: Command): void {
  const command = program
    .command('rollback')
    .description('Hold an Application, and take it back to an earlier revision; needs only a kubeconfig')
    .argument('<app>', 'as name or namespace/name')
    .option('--to <commit>', "a SHA, which may be short if it is in Argo CD's history (default: the revision before)")
    .option('--reason <text>', "for the hold (default: the rollback's revisions)", reasonArgument)
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for Argo CD')
        .argParser(durationArgument)
        .default(300_000, '5m'),
    )
    .option('-y, --yes', 'write without asking')
    .option('--dry-run', 'show the plan and write nothing')
    .option('--json', 'print the outcome as JSON')
    .option('-n, --namespace <ns>', 'a namespace to look for it in; may be repeated (default: argocd)', collect);
  addSettingsOptions(command).action(async (name: string, options: RollbackOptions) => {
    const { runRollback } = await import('./rollback.js');
    await runRollback(name, options);
  });
}

function pause(program: Command): void {
  const pause = program
    .command('pause')
    .description('The emergency stop: deploy nothing until resume, and go on recording pushes')
    .option('--reason <text>', 'shown by status and explain');
  addOperatorOptions(pause).action(async (options: OperatorOptions & { reason?: string }) => {
    const { runPause } = await import('./pause.js');
    await runPause(options);
  });

  const resume = program.command('resume').description('End a pause, and catch up with what was pushed meanwhile');
  addOperatorOptions(resume).action(async (options: OperatorOptions) => {
    const { runResume } = await import('./pause.js');
    await runResume(options);
  });
}

const NAME = "the name of the rollout's ConfigMap";

const CONTROLS = [
  ['pause', 'runRolloutPause', 'Let no further Application start'],
  ['resume', 'runRolloutResume', 'End a pause, and judge afresh the Applications that halted the rollout'],
  ['promote', 'runRolloutPromote', 'Count what has started in the current stage as passed, and skip its soak'],
] as const;

function rollout(program: Command): void {
  const rollout = program.command('rollout').description('Show, pause, resume or promote a staged rollout');

  const status = rollout.command('status').description('Draw the stages with their progress').argument('[name]', NAME);
  addOperatorOptions(status).action(async (name: string | undefined, options: OperatorOptions) => {
    const { runRolloutStatus } = await import('./rollout.js');
    await runRolloutStatus(name, options);
  });

  for (const [verb, run, description] of CONTROLS) {
    const command = rollout.command(verb).description(description).argument('<name>', NAME);
    addOperatorOptions(command).action(async (name: string, options: OperatorOptions) => {
      const controls = await import('./rollout.js');
      await controls[run](name, options);
    });
  }
}

function affected(program: Command): void {
  const command = program
    .command('affected')
    .description('Show which Applications would move from one commit to another, and through which files')
    .argument('<base>', 'the commit that they are at; for a pull request, its merge base')
    .argument('<head>', 'the commit that they would move to')
    .option(
      '--apps <file|dir>',
      'Applications, ApplicationSets and rollouts as YAML or JSON; - is standard input (default: the cluster)',
    )
    .option('--repo <git dir>', 'the repository; one with no remote stands for every repository', '.')
    .option('--ref <name>', 'only Applications that follow this branch or tag')
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON')
    .addOption(new Option('--markdown', 'print them for a comment on a pull request').conflicts('json'));
  addSettingsOptions(addHelmOptions(command)).action(async (base: string, head: string, options: AffectedOptions) => {
    const { runAffected } = await import('./affected.js');
    await runAffected(base, head, options);
  });
}

function doctor(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check that each Application watches what it reads, and that its mode can work')
    .option(
      '--apps <file|dir>',
      'Applications, ApplicationSets and rollouts as YAML or JSON; - is standard input (default: the cluster)',
    )
    .option('--repo <git dir>', 'a checkout to read files from (default: GitHub, if GITHUB_TOKEN is set)')
    .option('--all', 'show every finding, however many there are, and the waived ones')
    .option('--json', 'print the findings as JSON');
  addSettingsOptions(addHelmOptions(command)).action(async (options: DoctorOptions) => {
    const { runDoctor } = await import('./doctor.js');
    await runDoctor(options);
  });
}

function replay(program: Command): void {
  const command = program
    .command('replay')
    .description('Run recorded deliveries through pathgate, and show what each does to each Application')
    .argument('<event.json...>', "payloads, deliveries saved from GitHub's API, Lambda URL events, or folders of them")
    .option('--apps <file|dir>', 'Applications, ApplicationSets and rollouts as YAML or JSON (default: the cluster)')
    .option('--repo <git dir>', "the events' repository (default: GitHub, with GITHUB_TOKEN)")
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON');
  addSettingsOptions(addHelmOptions(command)).action(async (paths: string[], options: ReplayOptions) => {
    const { runReplay } = await import('./replay.js');
    await runReplay(paths, options);
  });
}

export const COMMANDS = [install, serve, status, explain, hold, rollback, pause, rollout, affected, doctor, replay];
