import { ANNOTATIONS } from '../argocd/annotations.js';
import { annotation } from '../argocd/application.js';
import { sourcesIn } from '../argocd/sources.js';
import {
  failedToDiff,
  lastDeployment,
  missingFolder,
  operationMarker,
  refreshIsPending,
  renderError,
  type SyncNeed,
  sawTwoHeads,
} from '../argocd/status.js';
import { type AppRecord, type Progress, tiedPositions } from '../record/schema.js';
import type { Situation } from '../record/situation.js';
import { end, type Step, type WriteStep, wait } from '../record/step.js';

// Getting Argo CD to compare the target afresh, which every mode needs.

/** The progress to store after any write that carries the refresh annotation. */
export function askedForRefresh({ app }: Situation): Progress {
  return {
    refresh: refreshIsPending(app) ? 'overlapped' : 'asked',
    refreshedAfter: operationMarker(app),
  };
}

/** Hard, because Argo CD's own diff of the paths misses moved files and non-ASCII names, and reuses old manifests. */
export function refreshStep(situation: Situation, type: 'hard' | 'normal' = 'hard', hydrate = false): WriteStep {
  // Argo CD 3.5 diffs the paths before it hydrates, too. Earlier ones ignore `hard`, and never set this field.
  const hydration = situation.app.status?.sourceHydrator?.lastComparedDryRevision ? 'hard' : 'normal';
  const annotations = { [ANNOTATIONS.refresh]: type, ...(hydrate && { [ANNOTATIONS.hydrate]: hydration }) };
  return {
    kind: 'write',
    write: 'refresh',
    detail: `asked for a ${type} refresh`,
    patch: { metadata: { annotations } },
    progress: askedForRefresh(situation),
  };
}

/** The next step toward a comparison of the target that began after we asked; undefined once there is one. */
export function untilCompared(
  situation: Situation,
  compared: () => boolean,
  ask = refreshStep(situation),
): Step | undefined {
  const { app, record } = situation;
  const { refresh, askedAgain } = record.target.progress;
  if (refreshIsPending(app)) {
    const tooWeak = refresh === undefined && annotation(app, ANNOTATIONS.refresh) !== 'hard';
    return tooWeak ? ask : wait('Argo CD to refresh');
  }
  if (refresh !== 'asked') return ask;
  const error = renderError(app);
  if (error && sawTwoHeads(app) && tiedSourcesAgree(record)) return ask;
  if (error && failedToDiff(app) && !askedAgain) return { ...ask, progress: { ...ask.progress, askedAgain: true } };
  if (error)
    return failedToRender(
      situation,
      error,
      'push a fix; if the cause lies elsewhere, the change follows once it is gone',
    );
  // If not, Argo CD read another head than we did, and one of us will catch up.
  return compared() ? undefined : ask;
}

/** If they do, Argo CD can only have seen two heads because a push came between its reads. */
function tiedSourcesAgree(record: AppRecord): boolean {
  const tied = tiedPositions(record);
  return tied.every((one) => tied.every(({ repo, ref, at }) => repo !== one.repo || ref === one.ref || at === one.at));
}

export function failedToRender({ app, config }: Situation, error: string, fix: string): Step {
  const folder = missingFolder(app);
  const wasDeployed = sourcesIn(lastDeployment(app)).some(({ path }) => path === folder);
  if (folder === undefined || !wasDeployed)
    return { ...end('failed to render', error, fix), progress: { folderRemoved: undefined } };
  const removal =
    config.owner?.kind === 'ApplicationSet'
      ? `the ApplicationSet ${config.owner.name} deletes the Application once it no longer generates it`
      : 'delete the Application';
  return {
    ...end(
      'failed to render',
      `its folder was removed from Git: ${folder}`,
      `if that was meant, ${removal}; otherwise restore the folder`,
    ),
    progress: { folderRemoved: true },
  };
}

export const NO_DIFFERENCE =
  'Argo CD found no difference; it does not compare hooks, so a change to a hook alone waits for the next sync';

/** The step that auto-sync's guards call for instead of a sync, if any. */
export function guardedAgainst(need: SyncNeed): Step | undefined {
  switch (need) {
    case 'unknown':
      return wait('Argo CD to compare the commit');
    case 'none':
      return end('nothing to sync', NO_DIFFERENCE);
    case 'only pruning':
      return end('nothing to sync', 'only pruning is left, and pruning is off');
    case 'would prune everything':
      return end(
        'refused',
        'the sync would prune every resource',
        `restore the manifests, or allow it with syncPolicy.automated.allowEmpty (or ${ANNOTATIONS.allowEmpty})`,
      );
    case 'sync':
      return undefined;
  }
}
