// Obeys GitHub when it tells a credential to wait, in every process that shares the table.

import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { AnonymousLimitError, UnavailableError } from '../../common/errors.js';
import { parseRetryAfter } from '../../common/http.js';
import type { Key, Table } from '../../common/ports.js';

export interface RateLimits {
  /** Throws `UnavailableError` while GitHub has told this credential to wait. */
  check(credential: string): Promise<void>;
  /** Remembers that GitHub said to wait, and returns the error to throw. */
  hold(credential: string, seconds: number): Promise<UnavailableError>;
}

export const LIMITS_PARTITION = 'github-limit';
const ANONYMOUS = 'anonymous';
/** For the repositories on which the App is not installed. */
export const WITHOUT_APP = 'without-app';
const DEFAULT_WAIT_SECONDS = 60;
/** GitHub's longest window. A wrong header must not stop us for longer. */
const LONGEST_WAIT_SECONDS = 3600;
const TABLE_READ_MS = 10_000;

export function isAppToken(token: string): boolean {
  return token.startsWith('ghs_');
}

/** A name for the allowance that a token spends. It does not give the token away. */
export function credentialOf(repo: string, token: string | undefined): string {
  if (!token) return ANONYMOUS;
  // Each process gets its own token for an App's installation, and they all share the installation's allowance.
  if (isAppToken(token)) return installationOf(repo);
  return `token:${createHash('sha256').update(token).digest('hex').slice(0, 16)}`;
}

export function installationOf(repo: string): string {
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
  const reads = new LRUCache<string, { at: number; done: Promise<void> }>({ max: 1000 });
  const keyOf = (credential: string): Key => ({ partition: LIMITS_PARTITION, sort: credential });

  function extend(credential: string, until: number): number {
    const latest = Math.max(until, heldUntil.get(credential) ?? 0);
    heldUntil.set(credential, latest);
    return latest;
  }

  async function readFromTable(credential: string): Promise<void> {
    const item = await table?.get(keyOf(credential));
    const stored: { v?: unknown; until?: unknown } = JSON.parse(item?.body ?? '{}');
    if (stored.v === 1 && typeof stored.until === 'number') extend(credential, stored.until);
  }

  return {
    async check(credential) {
      let read = reads.get(credential);
      if (!read || Date.now() - read.at > TABLE_READ_MS) {
        read = { at: Date.now(), done: readFromTable(credential).catch(() => undefined) };
        reads.set(credential, read);
      }
      await read.done;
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
