// What is left of GitHub's hourly limit, and the part of it that previews may spend.

import { LRUCache } from 'lru-cache';
import { memoize } from '../../common/collections.js';
import { UnavailableError } from '../../common/errors.js';
import { installationOf, WITHOUT_APP } from './rate-limits.js';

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
