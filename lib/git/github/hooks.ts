// The webhooks of an App, a repository or an organisation, and their deliveries.

import { z } from 'zod';
import { type Requests, unlessRefused } from './requests.js';
import { ask } from './tokens.js';

const attemptSchema = z.object({
  // Past 2^53 it comes as a bigint.
  id: z.union([z.int(), z.bigint()]).transform(String),
  /** The same for each attempt of one delivery. */
  guid: z.string(),
  event: z.string(),
  delivered_at: z.string().transform(Date.parse),
  status: z.string(),
  status_code: z.number(),
});

export type Attempt = z.infer<typeof attemptSchema>;

const exchangeSchema = z.object({ url: z.string().optional(), response: z.object({ payload: z.string().nullish() }) });
const configSchema = z.object({ url: z.string().default('') });
const hookSchema = z.object({ id: z.number(), active: z.boolean(), events: z.array(z.string()), config: configSchema });

export interface Hook {
  /** Such as `the webhook of acme/fleet`. */
  name: string;
  /** Its settings, for a person. */
  page: string;
  url: string;
  isActive: boolean;
  events: string[];
  /** The last hundred, newest first. */
  attempts(): Promise<Attempt[]>;
  /** Where an attempt went, and the body of its answer. */
  exchange(attempt: Attempt): Promise<z.infer<typeof exchangeSchema> | undefined>;
  /** These two give false if GitHub refuses. An App's webhook cannot be pinged. */
  redeliver(attempt: Attempt): Promise<boolean>;
  ping?(): Promise<boolean>;
}

function deliveriesAt(requests: Requests, route: string): Pick<Hook, 'attempts' | 'exchange' | 'redeliver'> {
  return {
    async attempts() {
      const listed = (await ask(requests, z.array(attemptSchema), `GET ${route}/deliveries`, { per_page: 100 })) ?? [];
      return listed.sort((a, b) => b.delivered_at - a.delivered_at);
    },
    exchange: ({ id }) => ask(requests, exchangeSchema, `GET ${route}/deliveries/{delivery_id}`, { delivery_id: id }),
    redeliver: ({ id }) =>
      unlessRefused(requests(`POST ${route}/deliveries/{delivery_id}/attempts`, { delivery_id: id })).then(Boolean),
  };
}

/** Undefined if the App has none that is active. */
export async function hookOfApp(asApp: Requests, app: Pick<Hook, 'page' | 'events'>): Promise<Hook | undefined> {
  const { url } = (await ask(asApp, configSchema, 'GET /app/hook/config')) ?? {};
  if (!url) return undefined;
  const { page, events } = app;
  return { name: "the App's webhook", page, events, url, isActive: true, ...deliveriesAt(asApp, '/app/hook') };
}

/** Where a person finds the webhooks of `owner/name`, or of an organisation. */
export function hooksPage(serverUrl: string, of: string): string {
  return `${serverUrl}/${of.includes('/') ? of : `organizations/${of}`}/settings/hooks`;
}

/** Of `owner/name`, or of an organisation. Undefined if the credentials may not see them. */
export async function hooksOf(requests: Requests, serverUrl: string, of: string): Promise<Hook[] | undefined> {
  const route = `/${of.includes('/') ? 'repos' : 'orgs'}/${of.split('/').map(encodeURIComponent).join('/')}/hooks`;
  const listed = await unlessRefused(ask(requests, z.array(hookSchema), `GET ${route}`, { per_page: 100 }));
  return listed?.map(({ id, active, events, config }) => ({
    name: `the webhook of ${of}`,
    page: `${hooksPage(serverUrl, of)}/${id}`,
    url: config.url,
    isActive: active,
    events,
    ...deliveriesAt(requests, `${route}/${id}`),
    ping: () => unlessRefused(requests(`POST ${route}/${id}/pings`)).then(Boolean),
  }));
}
