import { type Application, appName } from '../../argocd/application.js';
import type { Problem } from '../../common/errors.js';
import type { Mode } from '../../common/settings.js';
import { plural } from '../../common/text.js';
import type { Drift } from '../../drift/drift.js';
import type { Hold } from '../../gate/hold/holds.js';
import { membershipOf, type Rollout } from '../../gate/rollout/definition.js';
import { fillStages } from '../../gate/rollout/stages.js';
import type { Decision } from '../../gate/table/decisions.js';
import { type Fallback, fallbackProblem } from '../../watch/inputs/fallback.js';
import type { FleetApp } from '../fleet/fleet.js';

/** What `replay` and `affected` say of one Application. */
export interface Impact {
  app: string;
  affected: boolean;
  reason: string;
  /** What its ApplicationSet, chart or manifest would do to the Application itself. It then counts as affected. */
  change?: 'created' | 'deleted' | 'changed';
  /** With `changed`: the first few fields that differ. */
  fields?: string[];
  /** `namespace/name` of the ApplicationSet that generates it. */
  applicationSet?: string;
  /** The chart that it is rendered from. */
  chart?: string;
  /** `namespace/name` of the Application that would or may change its manifest. */
  parent?: string;
  /** Null if the Application is too malformed to have one. */
  mode: Mode | null;
  /** The refs that it follows in the repository, as it spells them. */
  refs: string[];
  /** The first few of `fileCount` changed files. */
  files: string[];
  fileCount: number;
  /** With `auto`: the files that lead to those. */
  through?: Decision['through'];
  /** The commit that it moves to, or stays at. */
  revision: string | null;
  rollout?: string;
  stage?: string;
  /** Counted from 1. */
  stageNumber?: number;
  /** With `fix`, for an Application that has a problem or is held. */
  code?: string;
  fix?: string;
  /** `hold` and `drift` are set only for an Application that would move, and that was read from a cluster. */
  hold?: Pick<Hold, 'by' | 'reason' | 'since' | 'until'>;
  drift?: Drift;
  /** Each completes "it …". */
  warnings?: string[];
}

export const UNCHANGED = 'no watched file changed';

function filesChanged(fileCount: number): string {
  return `${plural(fileCount, 'watched file')} changed`;
}

interface Moved {
  paths?: string[];
  auto?: true;
  ungated: boolean;
  fallback?: Fallback;
}

/** Why sources move. It says so if they watch the whole repository. */
export function movedReason(fileCount: number, moved: Moved[]): string {
  if (moved.some(({ ungated }) => ungated)) {
    return `${filesChanged(fileCount)}: its paths match no file, so it watches the whole repository`;
  }
  const whole = moved.some(({ paths, auto }) => !auto && paths?.includes(''));
  return filesChanged(fileCount) + (whole ? ': one of its sources watches the whole repository' : fallbackNote(moved));
}

/** Says that `auto` could not tell what a source reads. Empty if it could. */
export function fallbackNote(sources: ({ fallback?: Fallback } | null)[]): string {
  const fallback = sources.find((source) => source?.fallback)?.fallback;
  return fallback ? `: ${fallbackProblem(fallback).message}` : '';
}

/** Whether the reason says no more than the list of files does. */
export function isPlain({ reason, fileCount }: Impact): boolean {
  return reason === UNCHANGED || reason === filesChanged(fileCount);
}

export function unmoved({ app, config, set }: FleetApp, refs: string[]): Impact {
  const mode = config?.mode ?? null;
  const owner = set !== undefined && { applicationSet: set };
  return { app, affected: false, reason: UNCHANGED, ...owner, mode, refs, files: [], fileCount: 0, revision: null };
}

export function withProblem<T extends Impact>(impact: T, { code, message, fix }: Problem): T {
  return { ...impact, reason: impact.affected ? `${impact.reason}, but ${message}` : message, code, fix };
}

/** The impact on an Application that no commit can move; undefined for any other. */
export function unserved(fleetApp: FleetApp, refs: string[]): Impact | undefined {
  if (fleetApp.problem) return withProblem(unmoved(fleetApp, refs), fleetApp.problem);
  return fleetApp.config?.mode === 'off' ? { ...unmoved(fleetApp, refs), reason: 'its mode is off' } : undefined;
}

/** Those that move come first, in the order in which they would. What an ApplicationSet does waits for no stage. */
export function inOrder<T extends Impact>(impacts: T[]): T[] {
  const byText = (a = '', b = ''): number => (a < b ? -1 : Number(a > b));
  return impacts.toSorted(
    (a, b) =>
      Number(b.affected) - Number(a.affected) ||
      Number(b.change !== undefined) - Number(a.change !== undefined) ||
      byText(a.rollout, b.rollout) ||
      (a.stageNumber ?? 0) - (b.stageNumber ?? 0) ||
      byText(a.app, b.app),
  );
}

export type Placement = Required<Pick<Impact, 'rollout' | 'stage' | 'stageNumber'>>;

/** By name, the stage of each of these guarded Applications that a rollout selects, if one change moves them all. */
export function placeMembers(rollouts: Rollout[], moved: Application[]): Map<string, Placement> {
  const members = moved.flatMap((app) => {
    const membership = membershipOf(rollouts, app.metadata.labels);
    return membership && !membership.fault ? { ...membership, app: appName(app), staging: { change: '' } } : [];
  });
  const placed = new Map<string, Placement>();
  for (const { name, spec } of rollouts) {
    const stages = spec
      ? fillStages(
          spec,
          members.filter(({ rollout }) => rollout.name === name),
        )
      : [];
    for (const [index, { stage, members: own }] of stages.entries()) {
      for (const { app } of own) placed.set(app, { rollout: name, stage: stage.name, stageNumber: index + 1 });
    }
  }
  return placed;
}
