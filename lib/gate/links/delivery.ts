// The link `delivery`: GitHub sends one now, and it is followed through receive and the queue to plan.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Attempt, Hook } from '../../git/github/hooks.js';
import type { BaseContext } from '../context.js';
import { valuesOf } from '../table/collection.js';
import { DELIVERY_GRAIN_MS, lastDelivery } from '../webhook/deliveries.js';
import { holds, type Proof } from './link.js';
import { type Endpoint, isAccepted, whyFailed } from './webhook.js';

const link = 'delivery';
/** GitHub redelivers nothing older. */
const KEPT_MS = 3 * 24 * 3_600_000;
const FIRST_WAIT_MS = 200;
const LONGEST_WAIT_MS = 2000;

type Context = Pick<BaseContext, 'store' | 'clock'>;

interface Sent {
  hook: Hook;
  /** The attempts that the webhook has made since it was asked. */
  since(): Promise<Attempt[]>;
  asked: Attempt;
}

/** Looks until there is something to find, or it is `until`. */
async function poll<T>(until: number, look: () => Promise<T | undefined>): Promise<T | undefined> {
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(wait * 2, LONGEST_WAIT_MS)) {
    await sleep(Math.max(0, Math.min(wait, until - Date.now())));
    const found = await look();
    if (found !== undefined || Date.now() >= until) return found;
  }
}

/** Every webhook is made to send, since its last answer may be from before a cure. One is followed to the end. */
export async function proveDelivery(
  context: Context,
  endpoint: Endpoint,
  hooks: Hook[],
  until: number,
): Promise<Proof[]> {
  const before = (await lastDelivery(context.store)) ?? { at: 0 };
  const results = await Promise.all(hooks.map((hook) => send(context, endpoint, hook, before, until)));
  const faults = results.filter((result) => 'outcome' in result);
  const sent = results.filter((result) => 'asked' in result);
  const [first] = sent;
  if (!first) return faults;
  const arrived = await poll(until, () => arrivalOf(context, sent, before.at));
  if (arrived)
    return faults[0] ? faults : [holds(link, `a ${arrived} went from GitHub through receive and the queue to plan`)];
  const fix = endpoint.url
    ? "see the plan function's log, and that its trigger from the queue pushes is enabled and that queue is not long"
    : `check at ${first.hook.page} that its URL leads to this pathgate, and see serve's log`;
  const message = `${first.hook.name} had delivery ${first.asked.guid} accepted, but it has not reached plan`;
  return [...faults, { link, outcome: 'broken', message, fix }];
}

async function send(
  { clock }: Context,
  endpoint: Endpoint,
  hook: Hook,
  before: { at: number; delivery?: string },
  until: number,
): Promise<Sent | Proof> {
  const earlier = await hook.attempts();
  const since = async (): Promise<Attempt[]> =>
    (await hook.attempts()).filter(({ id }) => !earlier.some((attempt) => attempt.id === id));
  let isAsked = ({ event }: Attempt): boolean => event === 'ping';
  if (!(await hook.ping?.())) {
    // Only these two come to plan, and both can be repeated without harm.
    const kept = earlier.filter(({ delivered_at: at }) => at > Date.now() - KEPT_MS);
    const chosen = kept.find(({ event }) => event === 'ping') ?? kept.find(({ event }) => event === 'push');
    if (!chosen) {
      const message = `${hook.name} has no push or ping from the last three days to send again`;
      return { link, outcome: 'unknown', message, fix: 'push to any branch, and run "pathgate check" again' };
    }
    // Plan does not record a push that follows hard on another.
    const followsAnother = chosen.event === 'push' && chosen.guid !== before.delivery;
    if (followsAnother) await sleep(Math.max(0, before.at + DELIVERY_GRAIN_MS - clock.now()));
    if (!(await hook.redeliver(chosen))) {
      const fix = `redeliver one at ${hook.page}, and see it in "pathgate status"`;
      return { link, outcome: 'unknown', message: `GitHub does not let pathgate have ${hook.name} send again`, fix };
    }
    isAsked = ({ guid }) => guid === chosen.guid;
  }
  const asked = await poll(until, async () => (await since()).find(isAsked));
  if (!asked) {
    const fix = `check at ${hook.page} that it is active, and run "pathgate check" again: GitHub can be minutes late`;
    return { link, outcome: 'broken', message: `${hook.name} was asked to send, and has not done so`, fix };
  }
  return isAccepted(asked) ? { hook, since, asked } : { link, outcome: 'broken', ...whyFailed(endpoint, hook, asked) };
}

/** A redelivery keeps its id, so the record must be new too. A push that has taken its place proves as much. */
async function arrivalOf({ store }: Context, sent: Sent[], before: number): Promise<string | undefined> {
  const recorded = valuesOf(await store.deliveries.all()).flatMap(({ last }) => (last && last.at > before ? last : []));
  const among = (attempts: Attempt[]): string | undefined =>
    recorded.find(({ delivery }) => attempts.some(({ guid }) => guid === delivery))?.event;
  return among(sent.map(({ asked }) => asked)) ?? (recorded[0] && among((await sent[0]?.since()) ?? []));
}
