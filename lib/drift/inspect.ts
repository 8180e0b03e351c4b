// Asking Argo CD's API what a change would do: whether it renders anything new, and what becomes of each edit.
import type { ArgoApi, ManagedResource, Resource } from '../argocd/api.js';
import type { Application } from '../argocd/application.js';
import { type Deployed, runsOtherSources } from '../argocd/deployed.js';
import { revisionsIn } from '../argocd/sources.js';
import { lastDeployment } from '../argocd/status.js';
import { UnavailableError } from '../common/errors.js';
import { fieldsOf, isSameValue } from '../common/values.js';
import { type Edit, editsOn, groupOf, isSecret, looksAlike, type Render, renderOf } from './edits.js';
import { type JudgedEdit, judgeEdits } from './keep.js';

/** It holds rendered text and live values, so it stays in memory. */
export interface Inspection {
  /** The manifests of what is deployed, and of the change. */
  before: Resource[];
  after: Resource[];
  edits: JudgedEdit[];
  /** The change renders nothing new. Secrets count only if Argo CD's last comparison was of the change. */
  isNoop: boolean;
}

/** Argo CD's API, and for a caller that reads Git, the manifests that a hydrator has committed. */
export interface Renders extends ArgoApi {
  hydrated?(commit: string): Promise<Resource[]>;
}

/** What a sync of these revisions applies. */
async function manifestsAt(argo: Renders, app: Application, revisions: string[]): Promise<Resource[]> {
  if (!app.spec.sourceHydrator) return argo.manifests(app, revisions);
  if (argo.hydrated) return argo.hydrated(revisions[0] ?? '');
  throw new UnavailableError("Argo CD's API does not render what a source hydrator has committed");
}

function renderFor(app: Application, manifests: Resource[]): Render {
  return renderOf(manifests, app.spec.destination?.namespace);
}

/** The revisions whose manifests the cluster may have. A sync that failed may have applied some of its own. */
export function runningRevisions(app: Application, deployed: Deployed): string[][] {
  if (runsOtherSources(app, deployed)) {
    throw new UnavailableError("it runs other sources than its spec now has, which Argo CD's API cannot render");
  }
  const earlier = deployed.failure ? revisionsIn(lastDeployment(app)) : [];
  return [deployed.revisions, ...(earlier[0] ? [earlier] : [])];
}

/** `running` is from `runningRevisions`. Throws as `ArgoApi` does. */
export async function inspect(argo: Renders, app: Application, running: string[][], to: string[]): Promise<Inspection> {
  const [after = [], ...renders] = await Promise.all([to, ...running].map((one) => manifestsAt(argo, app, one)));
  // A render can take seconds, so what is live is read last.
  const resources = await argo.managedResources(app);
  const deployed = renders.map((manifests) => renderFor(app, manifests));
  const edits = judgeEdits({ app, deployed, target: renderFor(app, after), resources });
  const hasNewSecret = resources.some((resource) => mayHaveNewValues(resource, edits));
  const isNoop = !hasNewSecret && renders.every((manifests) => looksAlike(manifests, after));
  return { before: renders[0] ?? [], after, edits, isNoop };
}

/** Whether Git has another value for this Secret than the cluster, where no hand edit is known to be the cause. */
function mayHaveNewValues(resource: ManagedResource, edits: JudgedEdit[]): boolean {
  if (!isSecret(resource)) return false;
  const isKept = (key: string): boolean =>
    edits.some((edit) => edit.resource === resource && edit.fate === 'kept' && isSameValue(edit.path, ['data', key]));
  const live = fieldsOf(resource.live?.data);
  return Object.entries(fieldsOf(resource.target?.data)).some(([key, mask]) => mask !== live[key] && !isKept(key));
}

/** What a change would do, as far as the API can tell. */
export interface Forecast {
  inspection?: Inspection;
  /** Why there is no inspection. It completes "…, as". */
  fault?: string;
  /** It renders the same as the commit that a rollback has turned down. */
  isTurnedDown?: true;
  /** Why nobody can tell that. */
  mayBeTurnedDown?: string;
}

export async function forecastOf(argo: Renders, app: Application, deployed: Deployed, to: string[]): Promise<Forecast> {
  const from = deployed.rolledBack?.from;
  const inspected = async (): Promise<Forecast> => ({
    inspection: await inspect(argo, app, runningRevisions(app, deployed), to),
  });
  async function comparedWith(turnedDown: string[]): Promise<Forecast> {
    const [bad, next] = await Promise.all([manifestsAt(argo, app, turnedDown), manifestsAt(argo, app, to)]);
    if (!looksAlike(bad, next)) return {};
    return hasSecrets(next) ? { mayBeTurnedDown: "Argo CD hides its Secrets' values" } : { isTurnedDown: true };
  }
  return {
    ...(from && (await comparedWith(from).catch((error: unknown) => ({ mayBeTurnedDown: causeOf(error) })))),
    ...(await inspected().catch((error: unknown) => ({ fault: causeOf(error) }))),
  };
}

function causeOf(error: unknown): string {
  if (error instanceof UnavailableError) return error.message;
  throw error;
}

export function hasSecrets(manifests: Resource[]): boolean {
  return manifests.some((manifest) => isSecret({ group: groupOf(manifest), kind: String(manifest.kind) }));
}

/** The edits as they stand, with no change in view. */
export async function readEdits(argo: Renders, app: Application, deployed: Deployed): Promise<Edit[]> {
  const [revisions = []] = runningRevisions(app, deployed);
  const [manifests, resources] = await Promise.all([manifestsAt(argo, app, revisions), argo.managedResources(app)]);
  const render = renderFor(app, manifests);
  return resources.flatMap((resource) => editsOn(resource, render(resource)));
}
