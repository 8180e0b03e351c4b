import { ANNOTATIONS } from '../argocd/annotations.js';
import type { Problem } from '../problem.js';
import { isPathChoice, PATH_CHOICES, type PathChoice, type Settings } from '../settings.js';

// `text` is the value of `pathgate/paths`. Before that annotation meant anything, an Application with it was served,
// so a wrong value is reported and not refused.

export function pathChoiceOf(text: string | undefined, { defaultPaths }: Settings): PathChoice {
  const asked = text?.trim() ?? '';
  return isPathChoice(asked) ? asked : defaultPaths;
}

export function pathChoiceProblem(text: string | undefined): Problem | undefined {
  if (text === undefined || isPathChoice(text.trim())) return undefined;
  return {
    code: 'unknown-paths',
    message: `${ANNOTATIONS.pathChoice} is ${JSON.stringify(text.slice(0, 40))}, which has no effect`,
    fix: `set it to ${PATH_CHOICES.toReversed().join(' or ')}; a list of paths belongs in ${ANNOTATIONS.paths}`,
  };
}
