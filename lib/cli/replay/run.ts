import { githubApiUrl } from '../../adapters/environment/settings.js';
import { readDeliveries } from '../../adapters/files/deliveries.js';
import { openLocalGit } from '../../adapters/git/local-git.js';
import { messageOf } from '../../core/errors.js';
import { SETTING_VARIABLES } from '../../core/installation/variables.js';
import type { GitHost } from '../../core/ports.js';
import type { Fleet } from '../../services/fleet/fleet.js';
import { asLine } from '../../services/fleet/left-out.js';
import type { Applying } from '../../services/replay/apply.js';
import { regenerationWarnings, withExpandedSets } from '../../services/replay/generated.js';
import { type GitSource, gitSource } from '../../services/replay/git-source.js';
import { chosenByFiles, replay } from '../../services/replay/replay.js';
import { fleetFrom } from '../connect/fleet.js';
import type { HelmFlags } from '../options/helm.js';
import type { OperatorOptions } from '../options/installation.js';
import type { SettingsOptions } from '../options/settings.js';
import { warn } from '../output/impact-table.js';
import { printJson } from '../output/terminal.js';
import { asJson, asText } from './report.js';

export interface ReplayOptions extends HelmFlags, SettingsOptions, OperatorOptions {
  apps?: string;
  repo?: string;
  apply?: boolean;
  wait: number;
  all?: boolean;
}

const FILE_LISTS =
  "With neither --repo nor GITHUB_TOKEN, this goes by the payloads' file lists, which can be incomplete. " +
  'It cannot see earlier pushes, reverts, or what an Application reads beyond its paths annotation.';

export async function runReplay(paths: string[], options: ReplayOptions): Promise<void> {
  if (!options.apply) return play(paths, options);
  const applying = (control?: Applying['control']): Promise<void> =>
    play(paths, options, { waitSeconds: options.wait, control });
  const unpaused = (why: string): Promise<void> => {
    warn(`--apply does not see "pathgate pause": ${why}`);
    return applying();
  };
  const isFlagged = (options.state ?? options.installation ?? options.table) !== undefined;
  if (!isFlagged && !process.env.PATHGATE_INSTALLATION) return unpaused('give --installation, --table or --state.');

  const { withInstallation } = await import('../connect/installation.js');
  let opened = false;
  return withInstallation(options, ({ store }) => {
    opened = true;
    return applying(store.control);
  }).catch((error: unknown) => {
    // The variable also names a `serve`, whose table is not in AWS.
    if (opened || isFlagged) throw error;
    return unpaused(messageOf(error));
  });
}

async function play(paths: string[], options: ReplayOptions, apply?: Applying): Promise<void> {
  const deliveries = await readDeliveries(paths);
  const pushes = deliveries.filter((delivery) => 'push' in delivery);
  const github = await githubIfSignedIn();
  // `auto` reads files and a payload has only their names, so with payloads alone it has to be asked for.
  const allowsAuto = options.repo ?? github ?? options.defaultPaths ?? process.env[SETTING_VARIABLES.defaultPaths];
  const given = await replayedFleet(allowsAuto ? options : { ...options, defaultPaths: 'annotation' });
  const clone = options.repo === undefined ? undefined : { path: options.repo, git: await openLocalGit(options.repo) };
  try {
    const sourceFor = ({ apps }: Fleet): GitSource =>
      gitSource({ clone, github }, pushes, apps, options.apply === true);
    const fleet = await withExpandedSets(given, sourceFor(given), pushes);
    const source = sourceFor(fleet);
    const warnings = [...fleet.findings, ...(await regenerationWarnings(fleet, source, pushes))];
    if (options.json) for (const warning of warnings) warn(asLine(warning));
    if (source.kind === 'file lists' && pushes.length > 0) warn(FILE_LISTS);
    const result = await replay(deliveries, fleet, source, apply);
    for (const fault of result.faults) warn(`A step failed for ${fault}`);
    if (options.json) printJson(asJson(result, warnings));
    else process.stdout.write(asText(result, options.all === true, warnings));
  } finally {
    await clone?.git.close();
  }
}

async function replayedFleet(options: ReplayOptions): Promise<Fleet> {
  const fleet = await fleetFrom(options);
  if (!options.apply || options.apps === undefined) return fleet;
  const noFiles = { apps: undefined, helm: undefined, helmValues: undefined };
  return chosenByFiles(await fleetFrom({ ...options, ...noFiles, namespace: fleet.settings.namespaces }), fleet);
}

async function githubIfSignedIn(): Promise<GitHost | undefined> {
  const { env } = process;
  if (!env.GITHUB_TOKEN?.trim() && !env.GITHUB_APP_ID?.trim()) return undefined;
  const { credentialsFromEnvironment } = await import('../../adapters/github/credentials.js');
  const { githubHost } = await import('../../adapters/github/host.js');
  const apiUrl = githubApiUrl(env);
  return githubHost({ apiUrl, auth: credentialsFromEnvironment(env, apiUrl) });
}
