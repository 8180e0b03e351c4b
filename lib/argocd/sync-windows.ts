import { z } from 'zod';
import { ForbiddenError } from '../common/errors.js';
import type { ClusterAccess } from '../common/ports.js';
import { labelSelectorSchema, selects } from '../common/selector.js';
import { parseGoDuration } from '../common/time.js';
import { isPlainObject } from '../common/values.js';
import { parseYaml } from '../common/yaml.js';
import type { Application } from './application.js';
import { parseSchedule, windowPatternMatches, zoneOffsetMs } from './window-syntax.js';

const text = z.string().nullish();
const patterns = z.array(z.string()).nullish();

const syncWindow = z.object({
  kind: text,
  schedule: text,
  duration: text,
  timeZone: text,
  applications: patterns,
  namespaces: patterns,
  clusters: patterns,
  andOperator: z.boolean().nullish(),
});

const appProject = z.object({ spec: z.object({ syncWindows: z.array(syncWindow).nullish() }).nullish() }).nullish();

type SyncWindow = z.infer<typeof syncWindow>;
export type WindowState = { open: true } | { open: false; reason: string };

/**
 * Whether the AppProject lets an automated sync of the Application start at `now`, in epoch milliseconds.
 * The windows of the global projects that it inherits from count as its own.
 */
export function syncWindowState(
  project: unknown,
  app: Application,
  now: number,
  inherited: unknown[] = [],
): WindowState {
  const windows: SyncWindow[] = [];
  for (const one of [project, ...inherited]) {
    const parsed = appProject.safeParse(one);
    if (!parsed.success) {
      const issue = parsed.error.issues[0];
      return closed(`the project's sync windows cannot be read: ${issue?.path.join('.')}: ${issue?.message}`);
    }
    windows.push(...(parsed.data?.spec?.syncWindows ?? []).filter((window) => concerns(window, app)));
  }
  const active: SyncWindow[] = [];
  for (const window of windows) {
    const state = activity(window, now);
    if ('fault' in state) return closed(`the sync window ${describe(window)} cannot be read: ${state.fault}`);
    if (state.active) active.push(window);
  }
  const denying = active.find(({ kind }) => kind === 'deny');
  if (denying) return closed(`the deny window ${describe(denying)} is active`);
  const allowing = windows.filter(({ kind }) => kind === 'allow');
  if (allowing.length === 0 || allowing.some((window) => active.includes(window))) return { open: true };
  return closed(`no allow window is active: ${allowing.map(describe).join(', ')}`);
}

function concerns(window: SyncWindow, app: Application): boolean {
  const { name, server, namespace = '' } = app.spec.destination ?? {};
  const criteria: [string[], string[]][] = [
    [window.applications ?? [], [app.metadata.name]],
    [window.clusters ?? [], [name, server].flatMap((cluster) => cluster || [])],
    [window.namespaces ?? [], [namespace]],
  ];
  const met = criteria
    .filter(([listed]) => listed.length > 0)
    .map(([listed, values]) => listed.some((pattern) => values.some((value) => windowPatternMatches(pattern, value))));
  return met.includes(true) && !(window.andOperator && met.includes(false));
}

function activity(window: SyncWindow, now: number): { active: boolean } | { fault: string } {
  const nextStart = parseSchedule(window.schedule ?? '');
  if (!nextStart) return { fault: 'its schedule must be five cron fields, such as "0 22 * * 1-5"' };
  const duration = parseGoDuration(window.duration ?? '');
  if (duration === undefined) return { fault: 'its duration must be like "30m" or "1h30m"' };
  // Argo CD shifts the clock by the zone's present offset, even for a window that spans a change of the clocks.
  const local = now + zoneOffsetMs(window.timeZone ?? undefined, now);
  const start = nextStart(local - duration);
  // It also counts a schedule that never comes, such as 30 February, as always active.
  return { active: start === undefined || start < local };
}

function describe({ schedule, duration, timeZone }: SyncWindow): string {
  return `"${schedule ?? ''}" for ${duration ?? 'no duration'} (${timeZone || 'UTC'})`;
}

function closed(reason: string): WindowState {
  return { open: false, reason };
}

/** Undefined if the project does not exist. Argo CD then refuses the Application, and says so itself. */
export async function readWindow(context: ClusterAccess, app: Application): Promise<WindowState | undefined> {
  const configured = context.settings.argocdNamespace;
  const reported = app.status?.controllerNamespace ?? configured;
  if (reported === configured) return windowIn(context, configured, app);
  // The controller of a managed Argo CD runs outside the cluster, in a namespace that means nothing here.
  try {
    return (await windowIn(context, reported, app)) ?? (await windowIn(context, configured, app));
  } catch (error) {
    const window = error instanceof ForbiddenError && (await windowIn(context, configured, app));
    if (window) return window;
    throw error;
  }
}

async function windowIn(
  { cluster, clock }: ClusterAccess,
  namespace: string,
  app: Application,
): Promise<WindowState | undefined> {
  const [project, configMaps] = await Promise.all([
    cluster.getProject(namespace, app.spec.project || 'default'),
    cluster.listConfigMaps(namespace, ARGOCD_CONFIG_SELECTOR),
  ]);
  if (project === undefined) return undefined;
  const names = globalProjectsOf(project, argocdConfigIn(configMaps));
  const inherited = await Promise.all(names.map((name) => cluster.getProject(namespace, name)));
  return syncWindowState(project, app, clock.now(), inherited);
}

// Argo CD's own settings, in the ConfigMap `argocd-cm`.

/** Argo CD reads only ConfigMaps with this label. */
const ARGOCD_CONFIG_SELECTOR = 'app.kubernetes.io/part-of=argocd';

export type ArgocdConfig = Record<string, string>;

const configMap = z.object({
  metadata: z.object({ name: z.literal('argocd-cm') }),
  data: z.record(z.string(), z.string()),
});

function argocdConfigIn(configMaps: unknown[]): ArgocdConfig {
  return configMaps.map((one) => configMap.safeParse(one).data?.data).find(Boolean) ?? {};
}

/** A setting whose text is YAML. Argo CD goes on without one that it cannot read, and so do we. */
function yamlSetting(config: ArgocdConfig, key: string): unknown {
  const parsed = parseYaml(config[key] ?? '');
  return 'values' in parsed ? parsed.values[0] : undefined;
}

const globalProject = z.object({ projectName: z.string(), labelSelector: labelSelectorSchema.nullish() });
const labelled = z.object({
  metadata: z.object({ name: z.string(), labels: z.record(z.string(), z.string()).optional() }),
});

/** The names of the global projects whose settings this AppProject inherits. */
function globalProjectsOf(project: unknown, config: ArgocdConfig): string[] {
  const { name, labels } = labelled.safeParse(project).data?.metadata ?? {};
  return [yamlSetting(config, 'globalProjects')]
    .flat()
    .filter(isPlainObject)
    .flatMap((entry) => {
      const { projectName, labelSelector } = globalProject.safeParse(entry).data ?? {};
      return projectName && projectName !== name && selects(labelSelector ?? {}, labels) ? projectName : [];
    });
}
