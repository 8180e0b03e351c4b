import { ANNOTATIONS } from '../core/argocd/annotations.js';
import type { AppConfig } from '../core/config/config.js';
import { doubtOf, fallbackCause, fallbackProblem, TOO_LARGE } from '../core/inputs/inference.js';
import type { Mode } from '../core/settings.js';
import type { CheckedSource } from './checked-source.js';
import { leftOut } from './coverage.js';
import { type Finding, finding, problemFinding, someOf } from './finding.js';

/** What takes the place of the checks of the paths annotation, for a source with `auto`. */
export function checkAuto(config: AppConfig, source: CheckedSource): Finding[] {
  const { index, tree, paths, gaps } = source;
  const repo = config.sources[index]?.repo;
  if (!tree || repo === undefined) return [];
  const isTooLarge = config.recipe?.sources.length === 0;
  const doubt = doubtOf(gaps, repo);
  if (!doubt && !isTooLarge) return checkNarrow(source, config.mode);
  const whole = isTooLarge || paths.includes('') || paths.every((item) => tree.matches(item).files === 0);
  const { message, fix } = problemFinding(
    fallbackProblem({ cause: doubt && !isTooLarge ? fallbackCause(doubt) : TOO_LARGE, whole }),
  );
  return [finding(whole ? 'auto-watches-everything' : 'auto-falls-back', message, fix)];
}

function checkNarrow({ label, readings, covering }: CheckedSource, mode: Mode): Finding[] {
  const { read } = leftOut(readings, covering);
  if (read.total === 0) return [];
  const harm =
    mode === 'refresh'
      ? "A change there is compared, but Argo CD's auto-sync goes by the annotation and passes it over."
      : 'pathgate deploys a change there, but a sync or a rollback by hand can use old manifests.';
  const message = `${label} reads ${someOf(read.files, read.total)}, which ${ANNOTATIONS.paths} leaves out. ${harm}`;
  return [{ ...finding('annotation-too-narrow', message, 'Remove that annotation.'), files: read.files }];
}
