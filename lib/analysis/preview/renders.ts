// Having Argo CD render each Application that would move. What comes back goes into the comment, and nowhere else.
import pMap from 'p-map';
import type { ArgoApi, Resource } from '../../argocd/api.js';
import { type Application, sourcesOf } from '../../argocd/application.js';
import { deployedOn, runsOtherSources } from '../../argocd/deployed.js';
import { memoize } from '../../common/collections.js';
import { UnavailableError } from '../../common/errors.js';
import { renderOf } from '../../drift/edits.js';
import { hasSecrets, runningRevisions } from '../../drift/inspect.js';
import { judgeEdits } from '../../drift/keep.js';
import type { AppConfig } from '../../gate/config.js';
import { type BaseContext, isOutOfTime } from '../../gate/context.js';
import { repositoryOn } from '../../git/refs.js';
import type { Concerns, Range } from '../affected/compare.js';
import { changesBetween, type ResourceChange, unlisted } from './changes.js';
import { diffsOf, type ResourceDiff } from './diff.js';
import { handEdits, type NamedEdit } from './outlook.js';
import { rebased } from './rebase.js';

export const MOST_RENDERED = 30;
const RENDERED_AT_ONCE = 4;
/** No call starts later, so that an API that hangs still leaves the function time for the comment. */
const RENDERING_SECONDS = 45;

/** An Application as the cluster has it. */
export interface Subject {
  application: Application;
  config: AppConfig;
}

export interface Proposal {
  repo: string;
  isPrivate: boolean;
  range: Range;
  concerns: Concerns;
  /** The Applications whose sources an ApplicationSet or a parent would edit. */
  edited: Set<string>;
  /** Whether the guard is installed. */
  isGuarded: boolean;
}

/** `fault` completes "…, as". */
type Faulty = { fault: string };

export interface Rendered {
  changes: ResourceChange[];
  hasSecrets: boolean;
  /** Empty if the text is `withheld`. */
  diffs: ResourceDiff[];
  withheld?: 'public' | 'foreign';
  /** Absent unless Argo CD shows it OutOfSync. */
  edits?: NamedEdit[] | Faulty;
}

export type Rendering = Subject & (Rendered | Faulty);

/** Renders the first `MOST_RENDERED`, counting from those that may have hand edits. It never throws. */
export function renderAll(
  context: BaseContext,
  argo: ArgoApi,
  subjects: Subject[],
  proposal: Proposal,
): Promise<Rendering[]> {
  const endsAt = context.clock.now() + RENDERING_SECONDS * 1000;
  const inTime = async <T>(call: () => Promise<T>): Promise<T> => {
    if (isOutOfTime(context) || context.clock.now() >= endsAt)
      throw new UnavailableError('the preview ran out of time');
    return call();
  };
  const timely: ArgoApi = {
    manifests: (app, revisions) => inTime(() => argo.manifests(app, revisions)),
    managedResources: (app) => inTime(() => argo.managedResources(app)),
  };
  const first = [...subjects.filter(isOutOfSync), ...subjects.filter((subject) => !isOutOfSync(subject))];
  const rendering = async (subject: Subject): Promise<Rendering> => ({
    ...subject,
    ...(await renderOne(timely, subject, proposal, withheldFrom(context, subject, proposal)).catch(faultOf)),
  });
  return pMap(first.slice(0, MOST_RENDERED), rendering, { concurrency: RENDERED_AT_ONCE });
}

function isOutOfSync({ application }: Subject): boolean {
  return application.status?.sync?.status === 'OutOfSync';
}

/** The setting speaks for this repository. Another source, be it Git or a chart, may be private. */
function withheldFrom(
  { settings }: BaseContext,
  { application }: Subject,
  { repo, isPrivate }: Proposal,
): Rendered['withheld'] {
  if (isPrivate) return undefined;
  const isOwn = sourcesOf(application).every(({ repoURL }) => repositoryOn(settings.githubServerUrl, repoURL) === repo);
  return !isOwn ? 'foreign' : settings.publicDiffs ? undefined : 'public';
}

/** One call at a time. */
async function renderOne(
  argo: ArgoApi,
  subject: Subject,
  { range, concerns }: Proposal,
  withheld: Rendered['withheld'],
): Promise<Rendered> {
  const { application: app, config } = subject;
  const deployed = deployedOn(app);
  const others = deployed && !runsOtherSources(app, deployed) ? deployed.revisions : [];
  const at = (commit: string): string[] =>
    config.sources.map((source, index) => (source && concerns(source) ? commit : (others[index] ?? '')));
  const renders = new Map<string, Promise<Resource[]>>();
  const render = (revisions: string[]): Promise<Resource[]> =>
    memoize(renders, revisions.join(), async () => unlisted(await argo.manifests(app, revisions)));
  const [head, base] = [await render(at(range.head)), await render(at(range.base))];

  async function judged(): Promise<NamedEdit[]> {
    if (!deployed) return [];
    const lookUp = (manifests: Resource[]) => renderOf(manifests, app.spec.destination?.namespace);
    const running = await pMap(runningRevisions(app, deployed), async (one) => lookUp(await render(one)), {
      concurrency: 1,
    });
    const target = rebased(running[0] ?? lookUp(base), lookUp(base), lookUp(head));
    return handEdits(judgeEdits({ app, deployed: running, target, resources: await argo.managedResources(app) }));
  }

  const versions = changesBetween(app, base, head);
  return {
    changes: versions.map(({ before: _before, after: _after, ...change }) => change),
    hasSecrets: hasSecrets(head),
    diffs: withheld ? [] : await diffsOf(versions, app.spec),
    withheld,
    edits: isOutOfSync(subject) ? await judged().catch(faultOf) : undefined,
  };
}

/** Readers of the repository are not told Argo CD's address, and an unforeseen error's message may quote a manifest. */
function faultOf(error: unknown): Faulty {
  if (error instanceof UnavailableError) return { fault: error.message.replace(/ at https?:\/\/\S+/g, '') };
  return { fault: `pathgate failed on its manifests (${error instanceof Error ? error.name : typeof error})` };
}
