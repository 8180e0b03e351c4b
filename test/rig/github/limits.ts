import { type Answer, refusal } from './http.js';

/** GitHub's own. `Infinity` lifts one. */
export const GITHUB_LIMITS = { callsAnHour: 5000, anonymousCallsAnHour: 60, pointsAMinute: 900, atOnce: 100 };

export type Limits = typeof GITHUB_LIMITS;

export const ANONYMOUS = 'anonymous';

interface Account {
  hour: { reset: number; used: number };
  /** When each point of the last minute was spent. */
  points: number[];
  underWay: number;
}

/** Counts each account's calls. GitHub counts points for each endpoint; all together is the stricter reading. */
export function rateLimiter(limits: Limits) {
  const accounts = new Map<string, Account>();

  function accountOf(name: string): Account {
    const now = Date.now();
    const account = accounts.get(name) ?? { hour: { reset: 0, used: 0 }, points: [], underWay: 0 };
    accounts.set(name, account);
    if (now >= account.hour.reset * 1000) account.hour = { reset: Math.ceil(now / 1000) + 3600, used: 0 };
    while ((account.points[0] ?? now) <= now - 60_000) account.points.shift();
    return account;
  }

  return async (name: string, method: string, answerCall: () => Promise<Answer>): Promise<Answer> => {
    const account = accountOf(name);
    const { hour, points } = account;
    const limit = name === ANONYMOUS ? limits.anonymousCallsAnHour : limits.callsAnHour;
    const stated = (answer: Answer): Answer => {
      if (limit === Infinity) return answer;
      const figures = { limit, remaining: Math.max(0, limit - hour.used), ...hour, resource: 'core' };
      const headers = Object.entries(figures).map(([figure, value]) => [`x-ratelimit-${figure}`, `${value}`]);
      return { ...answer, headers: { ...Object.fromEntries(headers), ...answer.headers } };
    };

    if (hour.used >= limit) return stated(refusal(403, `API rate limit exceeded for ${name}.`));
    const cost = method === 'GET' ? 1 : 5;
    const isSpent = points.length + cost > limits.pointsAMinute;
    if (isSpent || account.underWay >= limits.atOnce) {
      const seconds = isSpent ? Math.ceil(((points[0] ?? Date.now()) + 60_000 - Date.now()) / 1000) : 60;
      return stated(refusal(403, 'You have exceeded a secondary rate limit.', { 'retry-after': `${seconds}` }));
    }
    points.push(...Array(cost).fill(Date.now()));
    hour.used++;
    account.underWay++;
    const answer = await answerCall().finally(() => account.underWay--);
    if (answer.status === 304 && name !== ANONYMOUS) hour.used--;
    return stated(answer);
  };
}
