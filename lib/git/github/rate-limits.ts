import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { memoize } from '../../common/collections.js';
import { AnonymousLimitError, UnavailableError } from '../../common/errors.js';
import { parseRetryAfter } from '../../common/http.js';
import type { Key, Table } from '../../common/ports.js';

export interface RateLimits {
  /** Throws `UnavailableError` while GitHub has told this credential to wait. */
  check(credential: string): Promise<void>;
  /** Remembers that GitHub said to wait, and returns the error to throw. */
  hold(credential: string, seconds: number): Promise<UnavailableError>;
}

const ANONYMOUS = 'anonymous';
/** For the repositories on which the App is not installed. */
export const WITHOUT_APP = 'without-app';
const DEFAULT_WAIT_SECONDS = 60;
/** GitHub's longest window. A wrong header must not stop us for longer. */
const LONGEST_WAIT_SECONDS = 3600;
const TABLE_LOOK_MS = 10_000;

export function isAppToken(token: string): boolean {
  return token.startsWith('ghs_');
}

/** Names whose allowance a token spends, without giving the token away. */
export function credentialOf(repo: string, token: string | undefined): string {
  if (!token) return ANONYMOUS;
  // Each process gets its own token for an App's installation, and they all share the installation's allowance.
  if (isAppToken(token)) return installationOf(repo);
  return `token:${createHash('sha256').update(token).digest('hex').slice(0, 16)}`;
}

function installationOf(repo: string): string {
  return `installation:${repo.split('/')[0]}`;
}

/** GitHub limits posting far more tightly than reading, and a wait for the one must not stop the other. */
export function forPosting(credential: string): string {
  return `${credential}:posts`;
}

/** How long an answer tells us to wait, or undefined if it is not a rate limit. */
export function waitAskedBy(
  status: number,
  headers: Record<string, string | undefined>,
  message: string,
): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const spent = headers['x-ratelimit-remaining'] === '0';
  const untilReset = spent ? Math.ceil(Number(headers['x-ratelimit-reset']) - Date.now() / 1000) : Number.NaN;
  const asked = parseRetryAfter(headers['retry-after']) ?? untilReset;
  if (!Number.isNaN(asked)) return Math.min(Math.max(asked, 1), LONGEST_WAIT_SECONDS);
  return status === 429 || spent || /rate limit|abuse/i.test(message) ? DEFAULT_WAIT_SECONDS : undefined;
}

/** The table tells other processes, and those that start later. Its faults never fail a call to GitHub. */
export function rateLimits(table: Table | undefined): RateLimits {
  const heldUntil = new LRUCache<string, number>({ max: 1000 });
  const looks = new LRUCache<string, { at: number; done: Promise<void> }>({ max: 1000 });
  const keyOf = (credential: string): Key => ({ partition: 'github-limit', sort: credential });

  function extend(credential: string, until: number): number {
    const latest = Math.max(until, heldUntil.get(credential) ?? 0);
    heldUntil.set(credential, latest);
    return latest;
  }

  async function lookInTable(credential: string): Promise<void> {
    const item = await table?.get(keyOf(credential));
    const stored: { v?: unknown; until?: unknown } = JSON.parse(item?.body ?? '{}');
    if (stored.v === 1 && typeof stored.until === 'number') extend(credential, stored.until);
  }

  return {
    async check(credential) {
      let look = looks.get(credential);
      if (!look || Date.now() - look.at > TABLE_LOOK_MS) {
        look = { at: Date.now(), done: lookInTable(credential).catch(() => undefined) };
        looks.set(credential, look);
      }
      await look.done;
      const seconds = Math.ceil(((heldUntil.get(credential) ?? 0) - Date.now()) / 1000);
      if (seconds > 0) throw limited(credential, seconds);
    },

    async hold(credential, seconds) {
      const until = extend(credential, Date.now() + seconds * 1000);
      const body = JSON.stringify({ v: 1, until });
      const item = { ...keyOf(credential), version: 1, body, expiresAt: Math.ceil(until / 1000) };
      await table?.put(item).catch(() => undefined);
      return limited(credential, seconds);
    },
  };
}

function limited(credential: string, seconds: number): UnavailableError {
  if (credential === WITHOUT_APP) {
    return new AnonymousLimitError(
      `The App is not installed on this repository, and GitHub's limit for calls without it was reached; calls resume in ${seconds} s. For a higher limit, install the App there, or on a fork that the source names instead.`,
      { retryAfterSeconds: seconds },
    );
  }
  const cure = credential === ANONYMOUS ? ' Set GITHUB_TOKEN for a higher limit.' : '';
  return new UnavailableError(`GitHub's rate limit was reached; calls resume in ${seconds} s.${cure}`, {
    retryAfterSeconds: seconds,
  });
}

/** `until` is when it is renewed, in epoch milliseconds. */
type Allowance = { limit: number; remaining: number; until: number };
type Headers = Record<string, string | undefined>;

export interface Allowances {
  /** Notes whose allowance the repository's calls spend. */
  bind(repo: string, credential: string): void;
  /** Makes a call, counts it as spent meanwhile, and notes what its answer says. */
  during<T extends { headers: Headers }>(credential: string, call: () => Promise<T>): Promise<T>;
  of(repo: string): Allowance | undefined;
}

interface Account {
  stated?: Allowance;
  /** How many calls were made, and which of them `stated` is from. */
  made: number;
  statedBy: number;
  underWay: number;
}

/** What is left of each credential's hourly limit. An Enterprise Server may have none. */
export function allowances(): Allowances {
  const accounts = new LRUCache<string, Account>({ max: 1000 });
  const credentials = new LRUCache<string, string>({ max: 10_000 });
  /** Unless it is an App's, one credential serves every repository. */
  let common: string | undefined;

  return {
    bind(repo, credential) {
      credentials.set(repo, credential);
      common = [WITHOUT_APP, installationOf(repo)].includes(credential) ? undefined : credential;
    },

    async during(credential, call) {
      const account = memoize<string, Account>(accounts, credential, () => ({ made: 0, statedBy: 0, underWay: 0 }));
      const number = ++account.made;
      account.underWay++;
      try {
        const answer = await call();
        const stated = statedIn(answer.headers);
        // A slow answer tells of an earlier moment.
        if (stated && number > account.statedBy) Object.assign(account, { stated, statedBy: number });
        return answer;
      } finally {
        account.underWay--;
      }
    },

    of(repo) {
      const { stated, underWay = 0 } = accounts.get(common ?? credentials.get(repo) ?? installationOf(repo)) ?? {};
      if (!stated || Date.now() >= stated.until) return undefined;
      return { ...stated, remaining: Math.max(0, stated.remaining - underWay) };
    },
  };
}

function statedIn(headers: Headers): Allowance | undefined {
  const [limit = 0, remaining = 0, reset = 0] = ['limit', 'remaining', 'reset'].map((name) =>
    Number(headers[`x-ratelimit-${name}`]),
  );
  return limit > 0 && remaining >= 0 && reset > 0 ? { limit, remaining, until: reset * 1000 } : undefined;
}

/** What work that no deployment depends on may take of GitHub's limits. */
export interface Share {
  /** A wait that GitHub asks of this work is kept under this name, and stops no other. */
  name: string;
  /** The part of the hourly allowance that it leaves alone. */
  reserve: number;
  callsAMinute: number;
}

const MINUTE_MS = 60_000;

/** Call it before each request. It throws `UnavailableError` once the share is spent. */
export function shareKeeper({ reserve, callsAMinute }: Share, left: Allowances): (repo: string) => void {
  let minute = { until: 0, calls: 0 };
  return (repo) => {
    const now = Date.now();
    const allowance = left.of(repo);
    if (allowance && allowance.remaining <= allowance.limit * reserve) throw spent('hourly', allowance.until - now);
    if (now >= minute.until) minute = { until: now + MINUTE_MS, calls: 0 };
    if (++minute.calls > callsAMinute) throw spent("minute's", minute.until - now);
  };
}

function spent(period: string, waitMs: number): UnavailableError {
  const retryAfterSeconds = Math.ceil(waitMs / 1000);
  const message = `The rest of GitHub's ${period} allowance is kept for deployments; calls resume in ${retryAfterSeconds} s.`;
  return new UnavailableError(message, { retryAfterSeconds });
}

/** Runs a call when its group may have another under way. */
export type InSlot = <T>(group: string, call: () => Promise<T>) => Promise<T>;

const MOST_IN_A_GROUP = 16;
/** GitHub allows 100, for all of a credential's processes together. */
const MOST_IN_ALL = 32;
/** A group always gets this many, so that calls which hang in others cannot stop it. */
const SURE_IN_A_GROUP = 4;

interface Group {
  running: number;
  waiting: (() => void)[];
}

export function slots(): InSlot {
  const groups = new Map<string, Group>();
  let running = 0;

  function admit(): void {
    const mayStart = (group: Group): boolean =>
      group.waiting.length > 0 && group.running < (running < MOST_IN_ALL ? MOST_IN_A_GROUP : SURE_IN_A_GROUP);
    const [next] = [...groups.values()].filter(mayStart).sort((a, b) => a.running - b.running);
    if (!next) return;
    next.running++;
    running++;
    next.waiting.shift()?.();
    admit();
  }

  return async (name, call) => {
    const group = memoize(groups, name, (): Group => ({ running: 0, waiting: [] }));
    await new Promise<void>((start) => {
      group.waiting.push(start);
      admit();
    });
    try {
      return await call();
    } finally {
      group.running--;
      running--;
      if (group.running + group.waiting.length === 0) groups.delete(name);
      admit();
    }
  };
}
