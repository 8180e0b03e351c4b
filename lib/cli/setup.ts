// `pathgate setup`: from a checkout, AWS credentials and a kubeconfig to a dry run that is proved, and then to live.

import { InputError, messageOf, type Problem, UnavailableError } from '../common/errors.js';
import { checkCommand } from '../common/install-command.js';
import { baseName, installationNameFault } from '../common/names.js';
import { DEFAULT_SETTINGS } from '../common/settings.js';
import { plural, printable } from '../common/text.js';
import { openAccount } from '../hosts/aws/account.js';
import { asContext, readSettings, type StackSettings, workerSettings } from '../hosts/aws/stack-settings.js';
import { kubeConfigFromText, localKubeConfig } from '../hosts/kubernetes/config.js';
import { runCheck } from './check.js';
import { printBlocks } from './output/blocks.js';
import { answerTo, confirm, paint, say } from './output/terminal.js';
import { savedSettings } from './setup/cdk.js';
import { type Ask, applicationsUnder, firstSettings, laterSettings, ownerFor, withoutNones } from './setup/choices.js';
import { obstaclesTo, quotaProblem, remarksOn } from './setup/preflight.js';
import { deployStep, type Setup, type Step, secretsOf, stepsOf } from './setup/steps.js';
import { isDeployed, surveyOf } from './setup/survey.js';

/** All but the first five are settings of the stack. */
export interface SetupOptions extends StackSettings {
  live?: boolean;
  yes?: boolean;
  port: number;
  githubOwner?: string;
  namespace?: string[];
}

export async function runSetup(options: SetupOptions): Promise<void> {
  const { live, yes } = options;
  const setup = await prepare(options);
  const steps = stepsOf(setup);
  const goesLive = live && setup.stack.dryRun;
  const liveStep = deployStep({ ...setup, stack: { ...setup.stack, dryRun: false } });
  const check = `Run "${checkCommand(setup.settings.installation)}".`;
  const last = [check, ...(goesLive ? ['If that passes, deploy again, LIVE.'] : [])];
  printPlan(setup, [...steps.map(({ says }) => says), ...last]);
  if (!yes && !(await confirm('Go ahead?'))) return fail('Nothing was changed.');

  for (const step of steps) await take(step);
  say(paint.bold(`\n${check}`));
  const { passed } = await runCheck({ installation: setup.settings.installation });
  if (!passed) return fail('\nAll else is in place. Follow each fix, and run this command again.');
  if (goesLive) await take(liveStep);
  say(
    setup.stack.dryRun && !live
      ? '\npathgate runs, and writes nothing. "pathgate status" shows what it would do. To go live:\n\n  pathgate setup --live'
      : '\npathgate is live. If Argo CD has a webhook of its own, deactivate that. Keep cdk.json: each deployment needs it.',
  );
}

function fail(line: string): void {
  say(line);
  process.exitCode = 1;
}

async function take({ says, run }: Step): Promise<void> {
  say(paint.bold(`\n${printable(says)}`));
  await run().catch((error: unknown) => {
    throw new UnavailableError(`${messageOf(error)}\nMend that, and run this command again. It goes on from here.`);
  });
}

/** Reads and asks, and changes nothing. */
async function prepare({ live, yes, port, githubOwner, namespace, ...flags }: SetupOptions): Promise<Setup> {
  const saved = await savedSettings();
  const installation = installationOf(saved, flags.installation);
  const config = localKubeConfig();
  const aws = await openAccount();
  const survey = await surveyOf(installation, aws, config);

  const ask: Ask = async ({ text, flag, suggestion }) => {
    const mayAsk = !yes && process.stdin.isTTY;
    const answer = mayAsk ? await answerTo(text, suggestion) : suggestion;
    if (!answer) throw new InputError(mayAsk ? 'Nothing was changed.' : `${text}\nGive the answer with ${flag}.`);
    return answer;
  };
  const given = { ...saved, ...flags, ...(namespace && { namespaces: namespace }) };
  const exists = isDeployed(survey.stack);
  // A deployment replaces all settings, so those of a stack that exists are never guessed.
  if (exists && isEmpty(saved)) {
    throw new InputError(
      `The stack ${baseName(installation)} exists, but this cdk.json has none of its settings. Use the cdk.json that deployed it, or add those that were given with -c.`,
    );
  }
  const chosen = exists ? laterSettings(given, survey, live) : await firstSettings(given, survey, ask);
  const stack = withoutNones(chosen);
  const settings = workerSettings(readSettings(asContext(stack)));

  const secrets = secretsOf(stack, installation);
  const kubeconfig = stack.eksCluster ? undefined : await aws.secret(secrets.kubeconfig);
  const stored = kubeconfig === undefined ? undefined : kubeConfigFromText(kubeconfig).getCurrentCluster();
  const problems = obstaclesTo(stack, survey, stored ? { ...stored, id: secrets.kubeconfig } : undefined);
  const quota = live && quotaProblem(stack, survey);
  if (quota || problems[0]) throw refusal([...problems, ...(quota ? [quota] : [])]);

  const hasCredentials = (await aws.secret(secrets.github)) !== undefined;
  if (!hasCredentials && stack.githubAppId) {
    throw new InputError(
      `pathgate:githubAppId is set, but ${secrets.github} holds no key. Store the App's .pem file there, or remove the setting to have an App made.`,
    );
  }
  const owner = hasCredentials ? undefined : (githubOwner ?? (await ownerFor(settings, survey, ask)));
  return { aws, config, survey, stack, settings, owner, port };
}

function isEmpty(saved: StackSettings): boolean {
  return Object.values(saved).every((value) => value === undefined);
}

/** One cdk.json holds one installation's settings, and must not be turned on another by a flag. */
function installationOf(saved: StackSettings, given: string | undefined): string {
  const own = saved.installation ?? DEFAULT_SETTINGS.installation;
  const fault = installationNameFault(given ?? own);
  if (fault) throw new InputError(`The installation's name ${fault}.`);
  if (!given || given === own || isEmpty(saved)) return given ?? own;
  throw new InputError(
    `cdk.json has the settings of the installation "${own}". Use another checkout for "${given}", or change pathgate:installation there.`,
  );
}

function refusal(problems: Problem[]): InputError {
  const lines = problems.flatMap(({ message, fix }) => [`  ${message}`, `    fix: ${fix}`]);
  return new InputError(['Nothing was changed, since:', ...lines].join('\n'));
}

function printPlan({ aws, survey, stack, settings }: Setup, steps: string[]): void {
  const { cluster, eks } = survey;
  const shown = Object.entries(asContext(stack)).filter(([, value]) => value !== undefined);
  printBlocks(
    [
      `AWS: the account ${aws.id}, in ${aws.region}`,
      `Cluster: ${eks ? `${eks.name} on EKS, at ` : ''}${cluster.server}, with ${plural(applicationsUnder(settings, survey).length, 'Application')} in ${settings.namespaces.join(', ')}`,
    ].map(printable),
    ['Settings:', ...shown.map(([name, value]) => printable(`  "${name}": ${JSON.stringify(value)}`))],
    ['Plan:', ...steps.map((step, at) => printable(`  ${at + 1}. ${step}`))],
    remarksOn(stack, survey).map((remark) => paint.yellow(printable(remark))),
  );
}
