// A hold is a labelled ConfigMap. People write these by hand too, so whatever is in doubt holds.

import { z } from 'zod';
import { HOLD_LABEL } from '../../argocd/annotations.js';
import { memoize } from '../../common/collections.js';
import type { Problem } from '../../common/errors.js';
import type { ClusterAccess, ConfigMap } from '../../common/ports.js';
import type { Mode } from '../../common/settings.js';
import { clipped } from '../../common/text.js';
import { ago, duration } from '../../common/time.js';
import { digest, storedObject } from '../../common/values.js';

/** A person's stop on chosen Applications. Times are epoch milliseconds. */
export const holdSchema = storedObject({
  /** Changes when the hold is replaced. */
  id: z.string(),
  configMap: z.string(),
  by: z.string().optional(),
  reason: z.string().optional(),
  since: z.number(),
  until: z.number().optional(),
  /** Why its ConfigMap cannot be read. Such a hold has no end. */
  fault: z.string().optional(),
});

export type Hold = z.infer<typeof holdSchema>;

/** `by ana (incident 42)`, or nothing. */
export function whoAndWhy({ by, reason }: Pick<Hold, 'by' | 'reason'>): string {
  return `${by ? ` by ${by}` : ''}${reason ? ` (${reason})` : ''}`;
}

/** Completes "it was …". */
export function heldText(hold: Omit<Hold, 'id'>, now: number): string {
  const end = hold.until === undefined ? 'until "pathgate unhold"' : `for another ${duration(hold.until - now)}`;
  return `held ${ago(hold.since, now)}${whoAndWhy(hold)}, ${end}`;
}

export function unreadableHoldProblem({ configMap, fault }: Hold): Problem | undefined {
  if (fault === undefined) return undefined;
  return {
    code: 'hold-unreadable',
    message: `the hold in the ConfigMap ${configMap} cannot be read, so it holds with no end: ${fault}`,
    fix: `correct or delete the ConfigMap ${configMap}`,
  };
}

export function endOf(hold: Hold): string {
  return `the end of the hold${hold.fault ? ` in the ConfigMap ${hold.configMap}` : whoAndWhy(hold)}`;
}

/** What the cluster said of holds at one moment. `app` is `namespace/name`. */
export interface Holds {
  /** Also those that have run out. */
  entries: Entry[];
  inForce: Entry[];
  /** Of several, the one that lasts longest. `onlyByName` leaves out one that holds everything. */
  on(app: string, onlyByName?: boolean): Hold | undefined;
  /** When a person last said that its drift may be overwritten. */
  consentAt(app: string): number | undefined;
}

export function readHolds(configMaps: unknown[], at: number): Holds {
  const entries = configMaps.flatMap((object) => readEntry(object) ?? []);
  const lastsUntil = ({ hold }: Entry): number => hold.until ?? Number.MAX_SAFE_INTEGER;
  const inForce = entries.filter((entry) => lastsUntil(entry) > at);
  const general = inForce.filter(({ names }) => names === 'everything');
  const byName = new Map<string, Entry[]>();
  for (const entry of inForce) {
    for (const name of entry.names === 'everything' ? [] : entry.names) memoize(byName, name, () => []).push(entry);
  }
  const longest = (kind: EntryKind, app: string, onlyByName = false): Hold | undefined =>
    [...spellingsOf(app).flatMap((name) => byName.get(name) ?? []), ...(onlyByName ? [] : general)]
      .filter((entry) => entry.kind === kind)
      .sort((a, b) => lastsUntil(b) - lastsUntil(a))[0]?.hold;
  return {
    entries,
    inForce,
    on: (app, onlyByName) => longest('hold', app, onlyByName),
    consentAt: (app) => longest('consent', app)?.since,
  };
}

/** The names by which a hold can mean this Application. */
export function spellingsOf(app: string): string[] {
  return [app, app.slice(app.indexOf('/') + 1)];
}

/** `consent`: a person has said that the changes which wait may overwrite drift. */
export type EntryKind = 'hold' | 'consent';

/** One labelled ConfigMap. */
export interface Entry {
  kind: EntryKind;
  /** Each is `namespace/name`, or a name in any namespace. */
  names: string[] | 'everything';
  hold: Hold;
  configMap: ConfigMap;
}

export type Note = Pick<Hold, 'by' | 'reason' | 'since' | 'until'>;

const VERSION = '1';
const KEYS = ['version', 'applications', 'by', 'reason', 'since', 'until'];
const NAME = /^(?:[a-z0-9-]{1,63}\/)?[a-z0-9][a-z0-9.-]{0,252}$/;
const OWN_NAME = /^pathgate-hold\.([^.]+)\.(.+)$/;
const time = z.iso.datetime({ offset: true }).transform(Date.parse);

const configMapSchema = z.looseObject({
  metadata: z.looseObject({
    namespace: z.string(),
    name: z.string(),
    creationTimestamp: z.string().optional(),
    labels: z.record(z.string(), z.coerce.string()),
  }),
  data: z.record(z.string(), z.string()).optional().catch(undefined),
});

/** Such a name says whom the ConfigMap holds, whatever becomes of its data. */
export function ownConfigMapName(app: string): string {
  return `pathgate-hold.${app.replace('/', '.')}`;
}

/** Undefined for an object that is no hold. */
function readEntry(object: unknown): Entry | undefined {
  const configMap = configMapSchema.safeParse(object).data;
  const label = configMap?.metadata.labels[HOLD_LABEL];
  if (!configMap || label === undefined || label === 'false') return undefined;
  const { metadata, data = {} } = configMap;
  const field = (key: string): string | undefined => data[key]?.trim() || undefined;
  const { names, fault: ofNames } = namesIn(field('applications'), metadata.name);
  const fault = ofNames ?? faultIn(data);
  const created = time.safeParse(metadata.creationTimestamp).data;
  // A clock that runs ahead must not stretch a consent over later changes. The server's time has whole seconds.
  const latest = label === 'consent' && created ? created + 1000 : Infinity;
  const since = Math.min(time.safeParse(field('since')).data ?? created ?? 0, latest);
  const until = fault ? undefined : time.safeParse(field('until')).data;
  const [by, reason] = [field('by'), field('reason')].map((text) => text && clipped(text));
  const id = digest([metadata.name, by, reason, since, until, fault]).slice(0, 16);
  const hold = { id, configMap: metadata.name, by, reason, since, until, fault };
  return { kind: label === 'consent' && !fault ? 'consent' : 'hold', names, hold, configMap };
}

/** Any list will do: lines, commas, YAML or JSON. */
function namesIn(text: string | undefined, configMap: string): Pick<Entry, 'names'> & { fault?: string } {
  const words = (text?.replace(/(^|\s)#.*/g, '').match(/[^\s,;"'[\]]+/g) ?? []).filter((word) => word !== '-');
  const names = words.map((word) => word.toLowerCase()).filter((word) => NAME.test(word));
  if (names.length > 0 && names.length === words.length) return { names };
  const wrong = words.find((word) => !NAME.test(word.toLowerCase()));
  const fault = wrong && `${quoted(wrong)} under "applications" is no Application's name`;
  const [, namespace, name] = OWN_NAME.exec(configMap) ?? [];
  if (name) return { names: [`${namespace}/${name}`, ...names], fault };
  return {
    names: 'everything',
    fault: `${fault ?? 'it names nothing under "applications"'}, and so it holds them all`,
  };
}

function faultIn(data: Record<string, string>): string | undefined {
  const version = data.version?.trim() ?? VERSION;
  if (version !== VERSION) return `its version is ${quoted(version)}, and this release reads ${VERSION}`;
  const unknown = Object.keys(data).find((key) => !KEYS.includes(key));
  if (unknown !== undefined) return `${quoted(unknown)} is none of the keys ${KEYS.join(', ')}`;
  const key = ['since', 'until'].find((one) => data[one]?.trim() && !time.safeParse(data[one].trim()).success);
  return key && `"${key}" is ${quoted(data[key] ?? '')}, and not a time such as 2030-01-31T18:00:00Z`;
}

function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 40));
}

export function formatEntry(
  metadata: ConfigMap['metadata'],
  kind: EntryKind,
  apps: string[],
  { by, reason, since, until }: Note,
): ConfigMap {
  return {
    metadata: { ...metadata, labels: { [HOLD_LABEL]: kind === 'hold' ? 'true' : kind } },
    data: {
      version: VERSION,
      applications: apps.join('\n'),
      ...(by && { by }),
      ...(reason && { reason }),
      since: new Date(since).toISOString(),
      ...(until !== undefined && { until: new Date(until).toISOString() }),
    },
  };
}

/** One call, however many Applications are held: a ConfigMap names many. Whatever value the label has counts. */
export async function listHolds({ cluster, settings, clock }: ClusterAccess): Promise<Holds> {
  return readHolds(await cluster.listConfigMaps(settings.argocdNamespace, HOLD_LABEL), clock.now());
}

export const FREEZE = 'To freeze it at once, turn its auto-sync off in Argo CD';

export function modeIgnoresHolds(mode: Mode): Problem {
  const message =
    mode === 'off'
      ? 'its mode is off, so pathgate has no say in what is deployed'
      : 'in mode refresh Argo CD polls and syncs by itself, so a hold would stop nothing';
  return { code: 'hold-ineffective', message, fix: `give it the mode guard. ${FREEZE}` };
}
