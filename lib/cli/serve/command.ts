import { type Command, InvalidArgumentError } from 'commander';
import { addSettingsOptions } from '../options/settings.js';
import type { ServeOptions } from './run.js';

function numberIn(least: number, most: number, whole = true): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= least && value <= most && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? 'whole ' : ''}number from ${least} to ${most}.`);
  };
}

export function register(program: Command): void {
  const command = program
    .command('serve')
    .description('Run the whole pipeline in this process, against a real cluster and GitHub')
    .option('--port <n>', 'port for POST /webhook and GET /healthz; 0 takes a free one', numberIn(0, 65535), 8080)
    .option('--host <address>', 'address to listen on', '127.0.0.1')
    .option('--state <dir>', 'keep queues and state here across restarts (default: in memory)')
    .option('--sweep-interval <seconds>', 'time between sweeps', numberIn(0.1, 86_400, false), 60)
    .option('--max-writes <n>', 'how many Applications are written at once', numberIn(1, 1000), 10)
    .option('--installation <name>', 'names this installation in commit statuses')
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
    const { serve } = await import('./run.js');
    await serve(options);
  });
}
