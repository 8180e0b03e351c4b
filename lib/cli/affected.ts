import { type Concerns, compareFleet, type Range } from '../analysis/affected/compare.js';
import type { Impact } from '../analysis/affected/impact.js';
import { asMarkdown } from '../analysis/affected/markdown.js';
import { headline } from '../analysis/affected/summary.js';
import { requireApplications } from '../analysis/fleet/fleet.js';
import { asLines, type Warning } from '../analysis/fleet/left-out.js';
import { type LocalGit, openLocalGit } from '../git/checkout/local-git.js';
import { unlessMissing } from '../git/host.js';
import { shortSha } from '../git/objects.js';
import { BRANCHES, follows, parseRepositoryUrl, TAGS } from '../git/refs.js';
import { fleetFrom } from './fleet.js';
import type { HelmFlags, SettingsOptions } from './options.js';
import { warningLines, warningsAsJson } from './output/blocks.js';
import { impactLines } from './output/impact-table.js';
import { paint, printJson, warn } from './output/terminal.js';

export interface AffectedOptions extends HelmFlags, SettingsOptions {
  apps?: string;
  repo: string;
  ref?: string;
  all?: boolean;
  json?: boolean;
  markdown?: boolean;
}

export async function runAffected(base: string, head: string, options: AffectedOptions): Promise<void> {
  const git = await openLocalGit(options.repo);
  try {
    const range = { base: await git.resolve(base), head: await git.resolve(head) };
    const fleet = await fleetFrom(options);
    const repos = repositoriesOf(await git.remoteUrls());
    const followsRef = await refFilter(git, options.ref);
    const concerns: Concerns = ({ repo, ref }) =>
      (repo === undefined || repos.size === 0 || repos.has(repo)) && (ref === undefined || followsRef(ref));
    const { impacts, apps, warnings: leftOut } = await compareFleet(fleet, git, range, concerns);
    requireApplications(fleet, apps.length, leftOut);

    const subject = [options.ref, [...repos].join(' or ') || 'a repository'].filter(Boolean).join(' in ');
    const nobody: Warning = {
      code: 'no-follower',
      message: `No Application follows ${subject} on ${fleet.settings.githubServerUrl}.`,
      fix: 'For another host, set GITHUB_SERVER_URL.',
    };
    const warnings = impacts.length > 0 ? leftOut : [...leftOut, nobody];
    // JSON and Markdown usually go to a file or a program, so the warnings also go to standard error.
    if (options.json || options.markdown) for (const line of asLines(warnings)) warn(line);
    if (options.json) printJson({ decisions: impacts, ...range, ...warningsAsJson(warnings) });
    else if (options.markdown) process.stdout.write(asMarkdown(impacts, range, warnings));
    else process.stdout.write(asText(impacts, range, warnings, options.all === true));
  } finally {
    await git.close();
  }
}

/** Whether a `targetRevision` follows the branch or tag `name`, as `HEAD` does the default branch. */
async function refFilter(git: LocalGit, name: string | undefined): Promise<(tracked: string) => boolean> {
  if (name === undefined) return () => true;
  const defaultBranch = await unlessMissing(git.defaultBranch(''));
  const short = name === 'HEAD' ? (defaultBranch ?? name) : name;
  const pushed = short.startsWith('refs/') ? [short] : [BRANCHES + short, TAGS + short];
  return (tracked) => tracked === name || pushed.some((ref) => follows(tracked, ref, defaultBranch));
}

/** Hosts are not compared, since people reach one through SSH aliases and mirrors. A local path names no repository. */
function repositoriesOf(remoteUrls: string[]): Set<string> {
  return new Set(remoteUrls.flatMap((url) => (url.includes(':') && parseRepositoryUrl(url)?.repository) || []));
}

export function asText(impacts: Impact[], { base, head }: Range, warnings: Warning[], all: boolean): string {
  const lines = impactLines(impacts, [{ header: 'FOLLOWS', cell: ({ refs }) => refs.join(', ') }], all);
  return `${[paint.bold(`${shortSha(base)}..${shortSha(head)}: ${headline(impacts, warnings)}`), ...lines, ...warningLines(warnings, all)].join('\n')}\n`;
}
