import type { Cluster, PullRequests } from '../../core/ports.js';
import { type PlanContext, planContext } from '../../pipeline/context.js';

export interface PreviewContext extends PlanContext {
  /** Only read. */
  cluster: Cluster;
  pullRequests: PullRequests;
}

/** It shares no cache with plan and apply, which would then wait for its reads. */
export function previewContext(
  wiring: Parameters<typeof planContext>[0] & Pick<PreviewContext, 'cluster' | 'pullRequests'>,
): PreviewContext {
  return { ...planContext(wiring), cluster: wiring.cluster, pullRequests: wiring.pullRequests };
}
