// Every command with its flags and its help, from which the reference page is generated.
// Each loads its code only when it runs, so that `--help` is quick.

import { type Command, Option } from 'commander';
import { WEBHOOK_ENDPOINTS } from '../common/names.js';
import type { AffectedOptions } from './affected.js';
import type { CheckOptions } from './check.js';
import type { DoctorOptions } from './doctor.js';
import type { DriftOptions } from './drift.js';
import type { HoldOptions, UnholdOptions } from './hold.js';
import type { InstallOptions, UninstallOptions } from './install.js';
import {
  ARGOCD_NAMESPACE,
  addHelmOptions,
  addOperatorOptions,
  addSelectionOptions,
  addSettingsOptions,
  collect,
  durationArgument,
  notEmpty,
  numberArgument,
  type OperatorOptions,
  reasonArgument,
} from './options.js';
import type { ReplayOptions } from './replay.js';
import type { RollbackOptions } from './rollback.js';
import type { ServeOptions } from './serve.js';
import type { SetupOptions } from './setup.js';

const APP = 'the Application, as name or namespace/name';
const APPS = 'Applications, ApplicationSets and rollouts as YAML or JSON; - is standard input (default: the cluster)';
const ROLLOUT = "the name of the rollout's ConfigMap";

const SERVE_ENVIRONMENT = `
Environment:
  GITHUB_WEBHOOK_SECRET           the webhook's secret; without it, the sweep alone finds pushes
  GITHUB_WEBHOOK_SECRET_PREVIOUS  a second secret that is accepted during a rotation
  GITHUB_TOKEN                    or GITHUB_APP_ID with GITHUB_APP_PRIVATE_KEY_FILE
  GITHUB_SERVER_URL               the host in repoURL (default: https://github.com)
  GITHUB_API_URL                  its API, if that is not in the usual place
  ARGOCD_SERVER                   Argo CD's API, to keep hand edits through a deployment
  ARGOCD_AUTH_TOKEN               its token, which "pathgate install" shows how to make
  KUBECONFIG                      the cluster`;

const DRIFT_ENVIRONMENT = `
Environment:
  ARGOCD_SERVER      Argo CD's API, as a host or a URL (required)
  ARGOCD_AUTH_TOKEN  a token that may get the Applications (required)
  KUBECONFIG         the cluster`;

function setup(program: Command): void {
  program
    .command('setup')
    .description('From a checkout, set pathgate up on AWS as a dry run; run it again after a failure or a change')
    .option('--live', 'end the dry run, if "pathgate check" passes')
    .option('-y, --yes', 'ask nothing: take the suggested answers, and go ahead')
    .option('--installation <name>', 'names the stack and all in it (default: default)')
    .option('--argocd-namespace <ns>', "Argo CD's namespace (default: the one that is found)")
    .option('-n, --namespace <ns...>', 'namespaces of the Applications (default: those that are found)')
    .option('--argocd-server <address>', "Argo CD's API, or none (default: the url in argocd-cm)")
    .option('--alarm-email <address>', 'where alarms go, or none')
    .option('--github-server-url <url>', 'the GitHub of the repositories (default: the one that most name)')
    .option('--github-owner <name>', 'who will own the App (default: the owner of most repositories)')
    .option('--subnet-ids <ids...>', 'private subnets for the functions, if the endpoint of EKS is private')
    .addOption(
      new Option('--webhook-endpoint <kind>', 'the way in; by default a function URL, if the region has them').choices(
        WEBHOOK_ENDPOINTS,
      ),
    )
    .option('--commit-status', 'post one GitHub commit status for each push')
    .option('--pull-requests', 'keep a preview as a comment on each pull request')
    .option('--port <n>', 'port of the page that creates the App; 0 takes a free one', numberArgument(0, 65535), 0)
    .action(async (options: SetupOptions) => (await import('./setup.js')).runSetup(options));
}

function install(program: Command): void {
  program
    .command('install')
    .description("Put the guard and pathgate's RBAC in the kubeconfig's cluster; run it again after an upgrade")
    .option('--export', 'print the objects as YAML, for Git, and change nothing')
    .option('--installation <name>', 'the installation, after which the objects are named (default: default)')
    .option('-n, --namespace <ns...>', 'namespaces of the Applications (default: argocd)')
    .option('--argocd-namespace <ns>', ARGOCD_NAMESPACE)
    .addOption(
      new Option(
        '--group <name>',
        'give the rights to this group (default: pathgate-<installation>, as on EKS)',
      ).conflicts(['user', 'serviceAccount']),
    )
    .addOption(new Option('--user <name>', 'give the rights to this user').conflicts('serviceAccount'))
    .option('--service-account', 'add a ServiceAccount with a token, and give the rights to that')
    .addOption(new Option('--application-sets', 'add the rights to refresh ApplicationSets').conflicts('onCall'))
    .option('--on-call', 'instead, let --group or --user hold, roll back, pause and steer rollouts')
    .action(async (options: InstallOptions) => (await import('./install.js')).runInstall(options));
}

function uninstall(program: Command): void {
  program
    .command('uninstall')
    .description('Remove all that pathgate put in the cluster; Argo CD carries on alone')
    .option('--installation <name>', 'the installation to remove (default: default)')
    .option('--argocd-namespace <ns>', ARGOCD_NAMESPACE)
    .option('-y, --yes', 'remove without asking')
    .action(async (options: UninstallOptions) => (await import('./install.js')).runUninstall(options));
}

function serve(program: Command): void {
  const command = program
    .command('serve')
    .description('Run all of pathgate in this process, without AWS')
    .option(
      '--port <n>',
      'port for POST /webhook, POST /check and GET /healthz; 0 takes a free one',
      numberArgument(0, 65535),
      8080,
    )
    .option('--host <address>', 'address to listen on', '127.0.0.1')
    .option('--state <dir>', 'keep the decision log and the cache here across restarts (default: in memory)')
    .option('--sweep-interval <seconds>', 'time between sweeps', numberArgument(0.1, 86_400, false), 60)
    .option('--max-writes <n>', 'how many Applications are written at once', numberArgument(1, 1000), 10)
    .option('--installation <name>', 'the installation, as "pathgate install" named it (default: default)')
    .option('--dry-run', 'decide and log, but write nothing to the cluster')
    .option('--commit-status', 'post one GitHub commit status for each push')
    .option('--application-sets', 'refresh the ApplicationSets whose Git generators a push concerns')
    .option('--pull-requests', 'keep a preview as a comment on each pull request')
    .option('--public-diffs', 'show rendered diffs in previews of public repositories')
    .addHelpText('after', SERVE_ENVIRONMENT);
  addSettingsOptions(command).action(async (options: ServeOptions) => {
    await (await import('./serve.js')).serve(options);
  });
}

function check(program: Command): void {
  program
    .command('check')
    .description('Have the running pathgate prove each right, route and secret that it needs; it changes no deployment')
    .option('--installation <name>', 'the installation on AWS (default: default)', notEmpty)
    .addOption(
      new Option('--url <url>', 'instead, the address of "pathgate serve"; it needs GITHUB_WEBHOOK_SECRET').conflicts(
        'installation',
      ),
    )
    .option('--json', 'print JSON')
    .action(async (options: CheckOptions) => {
      if (!(await (await import('./check.js')).runCheck(options)).passed) process.exitCode = 1;
    });
}

function status(program: Command): void {
  const command = program
    .command('status')
    .description('Show where each Application stands, with what needs attention first')
    .option('--all', 'list every Application and every problem');
  addOperatorOptions(command).action(async (options: OperatorOptions & { all?: boolean }) =>
    (await import('./status.js')).runStatus(options),
  );
}

function explain(program: Command): void {
  const command = program
    .command('explain')
    .description('Say why an Application did or did not deploy, and show its recent decisions')
    .argument('<app>', APP)
    .option('--limit <n>', 'how many decisions to show', numberArgument(1, 999), 5);
  addOperatorOptions(command).action(async (app: string, options: OperatorOptions & { limit: number }) =>
    (await import('./explain.js')).runExplain(app, options),
  );
}

function drift(program: Command): void {
  const command = program
    .command('drift')
    .description('Show each hand edit, with its deployed and its live value')
    .argument('[names...]', 'Applications, as name or namespace/name (default: each served one that is OutOfSync)')
    .option('--patch', 'print what to commit, as a kustomize patch')
    .addOption(new Option('--json', 'print the edits as JSON').conflicts('patch'))
    .option('-n, --namespace <ns>', 'a namespace of the Applications; may be repeated (default: those served)', collect)
    .option('-l, --selector <selector>', 'only Applications with these labels')
    .option('--argocd-namespace <ns>', ARGOCD_NAMESPACE)
    .addHelpText('after', DRIFT_ENVIRONMENT);
  command.action(async (names: string[], options: DriftOptions) => {
    if (names[0] && options.selector) command.error('error: choose Applications in one way: names or --selector');
    await (await import('./drift.js')).runDrift(names, options);
  });
}

function hold(program: Command): void {
  const command = program
    .command('hold')
    .description('Let no change from Git reach these Applications until unhold, even while pathgate is down')
    .requiredOption('--reason <text>', 'why; shown by status, by explain and in Argo CD (required)', reasonArgument)
    .option('--for <duration>', 'end the hold after this long, such as 90s or 2h', durationArgument);
  addSelectionOptions(command).action(async (names: string[], options: HoldOptions) =>
    (await import('./hold.js')).runHold(names, options),
  );
}

function unhold(program: Command): void {
  const command = program
    .command('unhold')
    .description('End a hold, or let a change that waits for drift overwrite the edits that are in its way');
  addSelectionOptions(command).action(async (names: string[], options: UnholdOptions) =>
    (await import('./hold.js')).runUnhold(names, options),
  );
}

function rollback(program: Command): void {
  const command = program
    .command('rollback')
    .description('Hold an Application, and sync it to an earlier revision')
    .argument('<app>', APP)
    .option('--to <commit>', "a SHA, which may be short if it is in Argo CD's history (default: the revision before)")
    .option('--reason <text>', "the hold's reason (default: the rollback's revisions)", reasonArgument)
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for Argo CD')
        .argParser(durationArgument)
        .default(300_000, '5m'),
    )
    .option('-y, --yes', 'roll back without asking')
    .option('--dry-run', 'show the plan and write nothing')
    .option('--json', 'print the outcome as JSON')
    .option('-n, --namespace <ns>', 'a namespace to look for it in; may be repeated (default: argocd)', collect);
  addSettingsOptions(command).action(async (app: string, options: RollbackOptions) =>
    (await import('./rollback.js')).runRollback(app, options),
  );
}

function pause(program: Command): void {
  const command = program
    .command('pause')
    .description('The emergency stop: let no change from Git reach a guarded Application until resume')
    .option('--reason <text>', 'why; shown by status, by explain and in Argo CD');
  addOperatorOptions(command).action(async (options: OperatorOptions & { reason?: string }) =>
    (await import('./pause.js')).runPause(options),
  );
}

function resume(program: Command): void {
  const command = program.command('resume').description('End a pause, and catch up with what was pushed meanwhile');
  addOperatorOptions(command).action(async (options: OperatorOptions) =>
    (await import('./pause.js')).runResume(options),
  );
}

function rollout(program: Command): void {
  const parent = program.command('rollout').description('Show, pause, resume or promote a staged rollout');

  const show = parent
    .command('status')
    .description("Show a rollout's stages and their progress")
    .argument('[name]', `${ROLLOUT} (default: all)`);
  addOperatorOptions(show).action(async (name: string | undefined, options: OperatorOptions) =>
    (await import('./rollout.js')).runRolloutStatus(name, options),
  );

  for (const [verb, run, description] of [
    ['pause', 'runRolloutPause', 'Let no further Application of the rollout start'],
    ['resume', 'runRolloutResume', 'End its pause, and judge afresh the Applications that halted it'],
    ['promote', 'runRolloutPromote', 'Count what has started in the current stage as passed, and skip its soak'],
  ] as const) {
    const command = parent.command(verb).description(description).argument('<name>', ROLLOUT);
    addOperatorOptions(command).action(async (name: string, options: OperatorOptions) =>
      (await import('./rollout.js'))[run](name, options),
    );
  }
}

function affected(program: Command): void {
  const command = program
    .command('affected')
    .description('Show which Applications would move from one commit to another, and through which files')
    .argument('<base>', 'the commit that they are at; for a pull request, its merge base')
    .argument('<head>', 'the commit that they would move to')
    .option('--apps <file|dir>', APPS)
    .option('--repo <git dir>', 'the repository; one with no remote stands for every repository', '.')
    .option('--ref <name>', 'only Applications that follow this branch or tag')
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON')
    .addOption(new Option('--markdown', 'print the decisions as a comment for a pull request').conflicts('json'));
  addSettingsOptions(addHelmOptions(command)).action(async (base: string, head: string, options: AffectedOptions) =>
    (await import('./affected.js')).runAffected(base, head, options),
  );
}

function doctor(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check that each Application watches what it reads, and that pathgate can serve it')
    .option('--apps <file|dir>', APPS)
    .option('--repo <git dir>', 'a checkout to read files from (default: GitHub, if GITHUB_TOKEN is set)')
    .option('--all', 'show every finding, however many there are, and the waived ones')
    .option('--json', 'print the findings as JSON');
  addSettingsOptions(addHelmOptions(command)).action(async (options: DoctorOptions) =>
    (await import('./doctor.js')).runDoctor(options),
  );
}

function replay(program: Command): void {
  const command = program
    .command('replay')
    .description('Show what recorded deliveries would do to each Application; it writes nothing')
    .argument('<event.json...>', "payloads, deliveries saved from GitHub's API, Lambda URL events, or folders of them")
    .option('--apps <file|dir>', APPS)
    .option('--repo <git dir>', "a clone of the events' repository (default: GitHub, which needs GITHUB_TOKEN)")
    .option('--answers <file>', "saved answers of Argo CD's API (default: pathgate is not connected to it)")
    .option('--all', 'show every Application, however many there are')
    .option('--json', 'print the decisions as JSON');
  addSettingsOptions(addHelmOptions(command)).action(async (paths: string[], options: ReplayOptions) =>
    (await import('./replay.js')).runReplay(paths, options),
  );
}

/** In the order of `--help`. */
export const COMMANDS = [
  setup,
  install,
  uninstall,
  serve,
  check,
  status,
  explain,
  drift,
  hold,
  unhold,
  rollback,
  pause,
  resume,
  rollout,
  affected,
  doctor,
  replay,
];
