import type { GitHost } from '../../core/ports.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import type { Caches, Range } from './commits.js';
import { compareFleet } from './compare.js';
import type { Concerns } from './generated/generator-inputs.js';
import type { Impact } from './impact.js';
import { newErrors } from './new-errors.js';

export interface ChangePreview {
  impacts: Impact[];
  /** What was left out, the fleet's own findings included. */
  warnings: Warning[];
  newErrors: Warning[];
}

/** All that a reviewer is told of a change. `git` is bound to the repository, and ignores its `repo` argument. */
export async function previewChange(
  fleet: Fleet,
  git: GitHost,
  range: Range,
  concerns: Concerns,
  caches?: Caches,
): Promise<ChangePreview> {
  const comparison = await compareFleet(fleet, git, range, concerns, caches);
  const { impacts, warnings, breakages } = comparison;
  const found = await newErrors(fleet, comparison);
  return {
    impacts,
    warnings: [...warnings.filter((warning) => !breakages.includes(warning)), ...found.warnings],
    newErrors: [...breakages, ...found.errors],
  };
}
