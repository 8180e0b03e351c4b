import { LRUCache } from 'lru-cache';
import { memoize } from '../../core/util/memoize.js';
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
