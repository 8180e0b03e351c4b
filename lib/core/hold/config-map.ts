import { z } from 'zod';
import { HOLD_LABEL } from '../argocd/annotations.js';
import type { ConfigMap } from '../ports.js';
import { clipped } from '../util/clipped.js';
import { digest } from '../util/digest.js';
import type { Hold } from './hold.js';

// How holds are kept in the cluster. People write these by hand too, so whatever is in doubt holds.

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
export function readEntry(object: unknown): Entry | undefined {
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
