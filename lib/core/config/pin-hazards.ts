import { type Application, annotation, sourcesOf } from '../argocd/application.js';
import { partsOf } from '../git/refs.js';
import { fieldUsing, TARGET_REVISION } from '../inputs/variables.js';
import type { Problem } from '../problem.js';

// What breaks when a SHA stands where a ref's name stood.

const UPDATER = 'argocd-image-updater.argoproj.io';

export interface PinHazard {
  problem: Problem;
  /** The harm is done: each source that it concerns is pinned. */
  isPinned: boolean;
}

type Gated = { ref: string; pin?: string } | null;

export function pinHazards(app: Application, gated: Gated[]): PinHazard[] {
  const hazards = sourcesOf(app).flatMap((source, index) => {
    const [own, field] = [gated[index], fieldWithRevision(source)];
    return own && field ? { problem: variableProblem(field, Boolean(own.pin)), isPinned: Boolean(own.pin) } : [];
  });
  const [first] = gated.filter((source) => source !== null);
  if (!first || !writesBackToRevision(app)) return hazards;
  return [...hazards, { problem: writeBackProblem(first.ref), isPinned: gated.some((source) => source?.pin) }];
}

export function variableProblem(field: string, isPinned: boolean): Problem {
  return {
    code: 'pin-revision-variable',
    message: `in mode pin, $${TARGET_REVISION} in ${field} is a SHA and not the ref's name`,
    fix: `write the ref's name there; or ${isPinned ? 'run "pathgate release" and then ' : ''}use mode sync, which ends selfHeal`,
  };
}

export function fieldWithRevision(source: Record<string, unknown>): string | undefined {
  return fieldUsing(source, [TARGET_REVISION]);
}

/** Image Updater checks out the part of `git-branch` before a colon, and without one `targetRevision`. */
function writesBackToRevision(app: Application): boolean {
  const firstPart = (key: string): string | undefined => annotation(app, `${UPDATER}/${key}`)?.split(':')[0]?.trim();
  return firstPart('write-back-method') === 'git' && !firstPart('git-branch');
}

function writeBackProblem(ref: string): Problem {
  const branch = ref === 'HEAD' ? "the default branch's name" : partsOf(ref).revision.replace('refs/heads/', '');
  return {
    code: 'pin-write-back',
    message:
      'Image Updater pushes to the branch in targetRevision, which in mode pin is a SHA, so no new image arrives',
    fix: `name the branch: set ${UPDATER}/git-branch to ${branch}, before the colon if it has one`,
  };
}
