import type { Application } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { LimitError } from '../core/errors.js';
import type { Gap } from '../core/inputs/gap.js';
import type { Settings } from '../core/settings.js';
import { type Finding, finding } from './finding.js';
import { gapFinding } from './gap-findings.js';
import type { SourceInputs } from './source-inputs.js';

/** A source's inputs, as the checks of its paths need them. */
export interface CheckedSource extends SourceInputs {
  /** For messages: `The source`, or `Source 2`. */
  label: string;
  /** Its own paths, and those of the sources that always move with it. */
  covering: string[];
  findings: Finding[];
}

export function checkSource(
  inputs: SourceInputs,
  app: Application,
  config: AppConfig,
  settings: Settings,
): CheckedSource {
  const { index, repository, paths, gaps } = inputs;
  const gated = config.sources[index];
  const tied = config.sources.filter((other) => gated?.tied && other?.tied && other.repo === gated.repo);
  return {
    ...inputs,
    label: config.sources.length > 1 && !app.spec.sourceHydrator ? `Source ${index + 1}` : 'The source',
    covering: [...new Set([...paths, ...tied.flatMap((other) => other?.paths ?? [])])],
    // Nobody is asked to fetch the files of a source that pathgate leaves alone.
    findings: gated
      ? gaps.filter((gap) => !(gated.auto && isPastLimit(gap))).map(gapFinding)
      : [notServed(repository, settings), ...gaps.filter(({ kind }) => kind !== 'no-files').map(gapFinding)],
  };
}

/** A limit of `auto` is no fault of the files, and `checkAuto` reports it. */
function isPastLimit(gap: Gap): boolean {
  return gap.kind === 'read-failed' && gap.error instanceof LimitError;
}

function notServed(repository: string, settings: Settings): Finding {
  return finding(
    'source-not-served',
    `${repository} is not a repository on ${settings.githubServerUrl}, so pathgate leaves this source alone.`,
    'If that host is your GitHub, set GITHUB_SERVER_URL.',
  );
}
