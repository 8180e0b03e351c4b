// Keeps each credential within GitHub's limits, in all the processes that share the table.

import { LRUCache } from 'lru-cache';
import { memoize } from '../../common/collections.js';
import { UnavailableError } from '../../common/errors.js';
import type { Table } from '../../common/ports.js';
import { type Allowance, spentBy, type Work } from '../shares.js';
import { type Ledger, ledgerOf } from './ledger.js';
import { installationOf, WITHOUT_APP } from './rate-limits.js';

type Headers = Record<string, string | undefined>;

export interface Pacer {
  /** Notes whose allowance the repository's calls spend. */
  bind(repo: string, credential: string): void;
  /** Makes a call, unless this work has spent its share. Then it throws `UnavailableError`, which says for how long. */
  pace<T extends { headers: Headers }>(credential: string, points: number, call: () => Promise<T>): Promise<T>;
  of(repo: string): Allowance | undefined;
}

interface Account {
  /** The hourly limit, as an answer stated it. `until` is when it is renewed, in epoch milliseconds. */
  stated?: { limit: number; remaining: number; until: number };
  /** How many calls were made, and which of them `stated` is from. */
  made: number;
  statedBy: number;
  underWay: number;
  ledger: Ledger;
}

/** An Enterprise Server has no limits unless its answers state one, and is then not paced. */
export function pacerOf(work: Work, table: Table | undefined): Pacer {
  const accounts = new LRUCache<string, Account>({ max: 1000 });
  const credentials = new LRUCache<string, string>({ max: 10_000 });
  /** Unless it is an App's, one credential serves every repository. */
  let common: string | undefined;

  return {
    bind(repo, credential) {
      credentials.set(repo, credential);
      common = [WITHOUT_APP, installationOf(repo)].includes(credential) ? undefined : credential;
    },

    async pace(credential, points, call) {
      const account = memoize<string, Account>(accounts, credential, () => ({
        ...{ made: 0, statedBy: 0, underWay: 0 },
        ledger: ledgerOf(credential, table),
      }));
      const { ledger } = account;
      while (account.stated && ledger.isBehind()) await ledger.report();
      refuseIfSpent(work, account);
      ledger.spend(points);
      if (account.stated && ledger.isDue()) void ledger.report();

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

    of: (repo) => allowanceOf(accounts.get(common ?? credentials.get(repo) ?? installationOf(repo))),
  };
}

function allowanceOf(account: Account | undefined): Allowance | undefined {
  if (!account?.stated) return undefined;
  const { stated, underWay, ledger } = account;
  const remaining = Date.now() < stated.until ? stated.remaining : stated.limit;
  return { limit: stated.limit, remaining: Math.max(0, remaining - underWay), points: ledger.total() };
}

function refuseIfSpent(work: Work, account: Account): void {
  const spent = spentBy(work, allowanceOf(account));
  if (!spent) return;
  const until = spent === 'hourly' ? (account.stated?.until ?? 0) : account.ledger.easesAt();
  const retryAfterSeconds = Math.max(1, Math.ceil((until - Date.now()) / 1000));
  const cause =
    work === 'pushes'
      ? "GitHub's limit for a minute is nearly reached"
      : `The rest of GitHub's ${spent} allowance is kept for deployments`;
  throw new UnavailableError(`${cause}; calls resume in ${retryAfterSeconds} s.`, { retryAfterSeconds });
}

function statedIn(headers: Headers): Account['stated'] {
  // That has an hourly limit of its own.
  if (headers['x-ratelimit-resource'] === 'graphql') return undefined;
  const [limit = 0, remaining = 0, reset = 0] = ['limit', 'remaining', 'reset'].map((name) =>
    Number(headers[`x-ratelimit-${name}`]),
  );
  return limit > 0 && remaining >= 0 && reset > 0 ? { limit, remaining, until: reset * 1000 } : undefined;
}
