import { randomUUID } from 'node:crypto';
import { isLoopback } from '../../../lib/common/http.js';
import { signedDelivery } from '../deliveries.js';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './http.js';

export interface HookSettings {
  url: string;
  secret?: string;
  content_type?: 'json' | 'form';
  active?: boolean;
  /** For an App's hook, its installations' events count instead. */
  events?: string[];
}

interface Delivery {
  id: bigint;
  guid: string;
  event: string;
  payload: unknown;
  delivered_at: string;
  redelivery: boolean;
  url: string;
  status: string;
  status_code: number;
  answer: string | null;
}

export type Hook = ReturnType<ReturnType<typeof webhooks>['create']>;

const ANSWER_WITHIN_MS = 10_000;

/** Webhooks that really post, though only to this machine. */
export function webhooks() {
  // GitHub's ids have passed what a JavaScript number holds.
  let lastDelivery = 2n ** 61n;
  let lastHook = 0;
  const underWay = new Set<Promise<unknown>>();
  /** Public URLs, and where on this machine each is served. */
  const addresses = new Map<string, string>();

  async function post(url: string, request: RequestInit): Promise<Pick<Delivery, 'status' | 'status_code' | 'answer'>> {
    const unreachable = { status: 'failed to connect to host', status_code: 502, answer: null };
    const address = addresses.get(url) ?? url;
    if (!URL.canParse(address) || !isLoopback(new URL(address))) return unreachable;
    const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
    try {
      const response = await fetch(address, { ...request, method: 'POST', redirect: 'manual', signal });
      const status = response.ok ? 'OK' : `Invalid HTTP Response: ${response.status}`;
      return { status, status_code: response.status, answer: await response.text() };
    } catch {
      return signal.aborted ? { status: 'timed out', status_code: 504, answer: null } : unreachable;
    }
  }

  /** A test may change the hook's settings at any time, as a person does on its page. */
  function create(settings: HookSettings) {
    const hook = {
      ...{ id: ++lastHook, active: true, events: ['push'], content_type: 'form', secret: undefined, ...settings },
      /** Newest first. */
      deliveries: [] as Delivery[],
      /** Signs with the secret of the moment, and posts to the URL of the moment, a redelivery too. */
      send(event: string, payload: unknown, guid: string = randomUUID()): Promise<void> {
        if (!hook.active) return Promise.resolve();
        const { url, secret, content_type, deliveries } = hook;
        const signing = { event, id: guid, secret: secret || null, form: content_type === 'form' };
        const { headers, body } = signedDelivery(payload, signing);
        const redelivery = deliveries.some((earlier) => earlier.guid === guid);
        const sent = { guid, event, payload, url, redelivery, delivered_at: new Date().toISOString() };
        const sending = post(url, { headers, body }).then((result) => {
          deliveries.unshift({ id: ++lastDelivery, ...sent, ...result });
          underWay.delete(sending);
        });
        underWay.add(sending);
        return sending;
      },
      ping: (): Promise<void> => hook.send('ping', { zen: 'Keep it logically awesome.', hook_id: hook.id }),
    };
    return hook;
  }

  return { create, addresses, delivered: async (): Promise<void> => void (await Promise.all(underWay)) };
}

function configOf({ url, content_type, secret }: Hook): object {
  return { url, content_type, insecure_ssl: '0', ...(secret && { secret: '********' }) };
}

function withBigIds(body: unknown): Answer {
  const text = JSON.stringify(body, (_, value) => (typeof value === 'bigint' ? `bigint ${value}` : value));
  return { status: 200, body: text.replace(/"bigint (\d+)"/g, '$1') };
}

/** `route` is what follows `/app/hook`, or a repository's or an organisation's `/hooks/1`. */
export function answerHook(hook: Hook, route: string, { method, query, body }: GitHubRequest): Answer {
  const listed = ({ payload, answer, url, ...item }: Delivery) => item;
  const [, id] = /^\/deliveries\/(\d+)/.exec(route) ?? [];
  const delivery = hook.deliveries.find((one) => `${one.id}` === id);
  switch (`${method} ${route.replace(/\d+/, 'id')}`) {
    case 'GET /config':
      return { status: 200, body: configOf(hook) };
    case 'PATCH /config': {
      const { url = hook.url, secret = hook.secret, content_type = hook.content_type } = JSON.parse(`${body}`);
      if (!URL.canParse(url)) return refusal(422, 'Validation Failed');
      return { status: 200, body: configOf(Object.assign(hook, { url, secret, content_type })) };
    }
    case 'GET /deliveries':
      return withBigIds(hook.deliveries.slice(0, Math.min(Number(query.get('per_page') ?? 30), 100)).map(listed));
    case 'GET /deliveries/id': {
      if (!delivery) return NOT_FOUND;
      const { url, payload, answer } = delivery;
      return withBigIds({ ...listed(delivery), url, request: { payload }, response: { payload: answer } });
    }
    case 'POST /deliveries/id/attempts':
      if (!delivery) return NOT_FOUND;
      void hook.send(delivery.event, delivery.payload, delivery.guid);
      return { status: 202, body: {} };
    case 'POST /pings':
      void hook.ping();
      return { status: 204 };
    default:
      return NOT_FOUND;
  }
}

/** `route` is what follows a repository's or an organisation's `/hooks`. */
export function answerHooks(hooks: Hook[], route: string, request: GitHubRequest): Answer {
  const [, id, rest = ''] = /^\/(\d+)(.*)$/.exec(route) ?? [];
  const hook = hooks.find((one) => `${one.id}` === id);
  if (hook) return answerHook(hook, rest, request);
  if (route !== '' || request.method !== 'GET') return NOT_FOUND;
  const described = (one: Hook) => ({ id: one.id, active: one.active, events: one.events, config: configOf(one) });
  return { status: 200, body: hooks.map(described) };
}
