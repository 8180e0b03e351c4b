// Makes the preview of one pull request.

import { NotFoundError } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import type { PlanContext } from '../../gate/context.js';
import { isSwept, readGuard } from '../../gate/guard/settings.js';
import { markerOf } from '../../gate/table/store.js';
import type { GitHost, PullRequest, PullRequests } from '../../git/host.js';
import { shortSha } from '../../git/objects.js';
import { BRANCHES, follows } from '../../git/refs.js';
import type { Caches } from '../affected/commits.js';
import type { Concerns } from '../affected/compare.js';
import { asMarkdown, COMMENT_CHARACTERS, markdownText } from '../affected/markdown.js';
import { previewChange } from '../affected/new-errors.js';
import { loadFleet } from '../fleet/fleet.js';
import { withRenderedChildren } from './children.js';
import { effectsOf, withoutDriftGuesses } from './effects.js';
import { effectsText } from './effects-text.js';

export interface PreviewContext extends PlanContext {
  pullRequests: PullRequests;
  /** A preview only reads it. */
  cluster: Cluster;
}

export interface Preview {
  /** Markdown. */
  text: string;
  /** Whether it is worth a comment where there is none yet. */
  isNews: boolean;
}

const AGAIN = 'Edit the description to have it made again.';
const NO_APPLICATION = {
  code: 'object-not-checked',
  message: 'pathgate saw no Application in the cluster.',
  fix: 'Check its namespaces and its selector.',
};
/** Of a comment, the most that the list of Applications takes where their diffs follow it. */
const REPORT_PART = 0.5;

/** `refs` are those that anything follows in the repository. */
export async function previewOf(
  context: PreviewContext,
  repo: string,
  { head, base, defaultBranch, isPrivate = false }: PullRequest,
  refs: string[],
): Promise<Preview> {
  const { cluster, settings, argo } = context;
  const followsBase = (ref: string): boolean => follows(ref, BRANCHES + base, defaultBranch);
  if (!refs.some(followsBase)) {
    return {
      text: `No Application follows ${markdownText(base)}, so \`${shortSha(head)}\` moves none.`,
      isNews: false,
    };
  }
  // The base commit that GitHub gives with a pull request can be stale, so the branch itself is read.
  const tip = await context.git.ref(repo, BRANCHES + base);
  if (!tip) throw new NotFoundError(`The branch ${base} of ${repo} is gone.`);
  const range = { base: await context.pullRequests.mergeBase(repo, tip.sha, head), head };
  const fleet = await loadFleet({ cluster, mayListSets: settings.applicationSets }, settings);
  const concerns: Concerns = (source) => (source.repo ?? repo) === repo && (!source.ref || followsBase(source.ref));
  const { git, caches } = boundTo(context, repo);
  const { impacts, warnings, newErrors, edited } = await previewChange(fleet, git, range, concerns, caches);

  // The comment must not name Applications of other repositories.
  const others = new Set(fleet.apps.map(({ app }) => app));
  for (const { app } of impacts) others.delete(app);
  const own = warnings.filter(({ app, code }) => code.startsWith('applicationset-') || !others.has(app ?? ''));
  if (fleet.apps.length + impacts.length === 0) own.push(NO_APPLICATION);
  const guard = await readGuard(context);
  const paused = guard?.spec.pause?.paused;
  const moving = impacts.filter(({ affected }) => affected);
  const hint = !argo && moving.length > 0 ? " Connect it to Argo CD's API to see the rendered diff." : '';
  const notes = [
    ...(paused ? ['**pathgate is paused**, so nothing moves until it is resumed.'] : []),
    ...(settings.dryRun ? ['**pathgate is in a dry run**, and moves nothing itself.'] : []),
    `<sub>By pathgate ${markdownText(settings.installation)}, with the holds and drift of that moment. ${AGAIN}${hint}</sub>`,
  ];
  const proposal = { repo, isPrivate, range, concerns, edited, isGuarded: isSwept(guard) || settings.dryRun };
  const effects = argo ? await effectsOf(context, argo, fleet, moving, proposal) : [];
  const { impacts: told, warnings: shown } = withRenderedChildren(
    fleet,
    withoutDriftGuesses(impacts, effects),
    own,
    effects,
  );
  const sections = [{ heading: 'New errors', findings: newErrors }];
  const report = asMarkdown(told, range, shown, sections, effects.length > 0 ? REPORT_PART : 1).trimEnd();
  const room = COMMENT_CHARACTERS - [markerOf(settings.installation), report, '', ...notes].join('\n\n').length;
  const text = [report, effectsText(effects, room), ...notes].filter(Boolean).join('\n\n');
  // Findings that the change did not cause would otherwise put a comment on every pull request.
  const standing = new Set(fleet.findings);
  const isUnsure = shown.some((warning) => !standing.has(warning));
  const moves = impacts.some((impact) => impact.affected || impact.warnings);
  return { text, isNews: moves || isUnsure || newErrors.length > 0 };
}

/** It gives no cause, which could name the cluster's address to whoever reads the repository. */
export function failureText(installation: string, head: string): Preview {
  const text = [
    `### No preview of \`${shortSha(head)}\``,
    `pathgate ${markdownText(installation)} could not tell what this would move. Its log has the cause. ${AGAIN}`,
  ];
  return { text: text.join('\n\n'), isNews: true };
}

/** The comparison expects a single repository, so Git and its caches are bound to this one. */
function boundTo({ git, trees, blobs }: PreviewContext, repo: string): { git: GitHost; caches: Caches } {
  return {
    git: {
      defaultBranch: () => git.defaultBranch(repo),
      ref: (_, name) => git.ref(repo, name),
      refs: (_, prefix) => git.refs(repo, prefix),
      tag: (_, sha) => git.tag(repo, sha),
      commit: (_, sha) => git.commit(repo, sha),
      tree: (_, sha, recursive) => git.tree(repo, sha, recursive),
      blob: (_, sha) => git.blob(repo, sha),
    },
    caches: { trees: () => trees(repo), blobs: (blob, ...rest) => blobs({ ...blob, repo }, ...rest) },
  };
}
