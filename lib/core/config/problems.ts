import { ANNOTATIONS } from '../argocd/annotations.js';
import {
  type Application,
  annotation,
  autoSyncIsOn,
  type MalformedApplication,
  sourcesOf,
} from '../argocd/application.js';
import type { Owner } from '../argocd/ownership.js';
import { LIMITS } from '../limits.js';
import type { Problem } from '../problem.js';
import { isMode, MODES, type Mode } from '../settings.js';
import { ignoreProblem, parseIgnore } from '../watch/ignore.js';

// The reasons for which an Application is reported and not served, each with its cure.

export function malformedProblem({ cause }: MalformedApplication): Problem {
  return { code: 'malformed-application', message: cause, fix: 'correct that field of the Application' };
}

/** What makes an Application unusable in any mode. */
export function inputProblem(app: Application, mode: string): Problem | undefined {
  const excess = overLimit(app);
  if (excess) return { code: 'over-limit', ...excess };
  if (!isMode(mode)) {
    return {
      code: 'unknown-mode',
      message: `${ANNOTATIONS.mode} is ${JSON.stringify(mode.slice(0, 40))}, which is not a mode`,
      fix: `set ${ANNOTATIONS.mode} to one of ${MODES.join(', ')}`,
    };
  }
  if (sourcesOf(app).length === 0) {
    return { code: 'no-source', message: 'the Application has no source', fix: 'set spec.source or spec.sources' };
  }
  const pattern = ignoreProblem(parseIgnore(annotation(app, ANNOTATIONS.ignore)));
  if (!pattern) return undefined;
  return { code: 'invalid-ignore', message: pattern, fix: `simplify that pattern in ${ANNOTATIONS.ignore}` };
}

function overLimit(app: Application): Omit<Problem, 'code'> | undefined {
  for (const key of [ANNOTATIONS.paths, ANNOTATIONS.ignore, ANNOTATIONS.track]) {
    const text = annotation(app, key) ?? '';
    const { annotationLength, annotationItems } = LIMITS;
    if (text.length > annotationLength || text.split(/[;\n]/).filter((item) => item.trim()).length > annotationItems) {
      return {
        message: `${key} is over the limit of ${annotationLength} characters or ${annotationItems} items`,
        fix: 'name directories instead of single files',
      };
    }
  }
  const sources = sourcesOf(app);
  if (sources.length > LIMITS.sourcesPerApplication) {
    return {
      message: `the Application has ${sources.length} sources; the limit is ${LIMITS.sourcesPerApplication}`,
      fix: 'split it into several Applications',
    };
  }
  if (sources.some((source) => isNestedDeeperThan(source, LIMITS.sourceDepth))) {
    return {
      message: `a source is nested over ${LIMITS.sourceDepth} levels deep`,
      fix: 'move those values into a file',
    };
  }
  if (!sources.some((source) => (source.targetRevision?.length ?? 0) > LIMITS.refLength)) return undefined;
  return { message: `a targetRevision is over ${LIMITS.refLength} characters`, fix: 'use a shorter ref' };
}

function isNestedDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isNestedDeeperThan(inner, depth - 1));
}

/** Each item is joined to each source's path, so small parts can still add up to more than a table item holds. */
export function pathsProblem(sources: ({ paths: string[] } | null)[]): Problem | undefined {
  const length = sources.flatMap((source) => source?.paths ?? []).reduce((sum, path) => sum + path.length, 0);
  if (length <= LIMITS.pathsLength) return undefined;
  return {
    code: 'over-limit',
    message: `the watched paths of all sources add up to over ${LIMITS.pathsLength} characters`,
    fix: 'name directories instead of single files',
  };
}

interface Described {
  mode: Mode;
  owner?: Owner;
  sources: ({ pin?: string } | null)[];
}

/** What keeps the chosen mode from keeping its promises. */
export function modeProblem(app: Application, config: Described, trackError: string | undefined): Problem | undefined {
  const { mode, owner, sources } = config;
  if (mode === 'off') return undefined;
  if (trackError) {
    return {
      code: 'invalid-track',
      message: `${ANNOTATIONS.track} cannot be used: ${trackError}`,
      fix: 'set it to the ref, or with several sources to a JSON array with an entry for each, such as ["main",null]',
    };
  }
  if (mode !== 'pin' && sources.some((source) => source?.pin)) {
    return {
      code: 'still-pinned',
      message: `the Application is still pinned to a commit, which mode ${mode} would never move`,
      fix: `set ${ANNOTATIONS.mode} to pin, or give the ref back with "pathgate release"`,
    };
  }
  if (mode !== 'refresh' && app.spec.sourceHydrator) {
    return {
      code: 'hydrator-unsupported',
      message: `mode ${mode} cannot gate an Application with a source hydrator`,
      fix: `set ${ANNOTATIONS.mode} to refresh`,
    };
  }
  if (mode === 'sync' && autoSyncIsOn(app)) {
    return {
      code: 'sync-with-auto-sync',
      message: "mode sync needs Argo CD's auto-sync off, or both would start syncs",
      fix: `set spec.syncPolicy.automated.enabled to false, which ends selfHeal; before Argo CD 3.1, remove automated and use ${ANNOTATIONS.prune}`,
    };
  }
  return mode === 'pin' && owner && sources.some(Boolean) ? ownedPinProblem(app, owner) : undefined;
}

function ownedPinProblem(app: Application, owner: Owner): Problem | undefined {
  if (owner.kind === 'ApplicationSet' && sourcesOf(app).length > 1) {
    return {
      code: 'pin-generated-sources',
      message: `the ApplicationSet ${owner.name} rewrites the whole list of sources, and with it any pin`,
      fix: `set ${ANNOTATIONS.mode} to sync in the ApplicationSet's template, which ends selfHeal`,
    };
  }
  if (annotation(app, ANNOTATIONS.ownerIgnoresPin)?.trim() === 'true') return undefined;
  return {
    code: 'pin-owned',
    message: `the ${owner.kind} ${owner.name} owns this Application's spec and would undo a pin`,
    fix: 'use mode sync, which ends selfHeal; or make the change in the owner that "pathgate enroll --mode pin" prints',
  };
}
