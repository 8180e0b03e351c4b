import { type Answer, type GitHubRequest, refusal } from './http.js';

/** GitHub's own. `Infinity` lifts one. */
export const GITHUB_LIMITS = { callsAnHour: 5000, anonymousCallsAnHour: 60, pointsAMinute: 900, atOnce: 100 };

export type Limits = typeof GITHUB_LIMITS;

export const ANONYMOUS = 'anonymous';

interface Account {
  /** REST and GraphQL have an hourly limit each. */
  hours: Record<'core' | 'graphql', { reset: number; used: number }>;
  /** When each point of the last minute was spent. */
  points: number[];
  underWay: number;
}

/** Counts each account's calls. GitHub counts points for each endpoint; all together is the stricter reading. */
export function rateLimiter(limits: Limits) {
  const accounts = new Map<string, Account>();

  function accountOf(name: string): Account {
    const now = Date.now();
    const hours = { core: { reset: 0, used: 0 }, graphql: { reset: 0, used: 0 } };
    const account = accounts.get(name) ?? { hours, points: [], underWay: 0 };
    accounts.set(name, account);
    for (const hour of Object.values(account.hours))
      if (now >= hour.reset * 1000) Object.assign(hour, { reset: Math.ceil(now / 1000) + 3600, used: 0 });
    while ((account.points[0] ?? now) <= now - 60_000) account.points.shift();
    return account;
  }

  return async (name: string, { method, path }: GitHubRequest, answerCall: () => Promise<Answer>): Promise<Answer> => {
    const account = accountOf(name);
    const resource = path === '/graphql' ? 'graphql' : 'core';
    const [hour, { points }] = [account.hours[resource], account];
    const limit = name === ANONYMOUS ? limits.anonymousCallsAnHour : limits.callsAnHour;
    const stated = (answer: Answer): Answer => {
      if (limit === Infinity) return answer;
      const figures = { limit, remaining: Math.max(0, limit - hour.used), ...hour, resource };
      const headers = Object.entries(figures).map(([figure, value]) => [`x-ratelimit-${figure}`, `${value}`]);
      return { ...answer, headers: { ...Object.fromEntries(headers), ...answer.headers } };
    };

    if (hour.used >= limit) {
      const message = `API rate limit exceeded for ${name}.`;
      const errors = [{ type: 'RATE_LIMITED', message }];
      return stated(resource === 'graphql' ? { status: 200, body: { errors } } : refusal(403, message));
    }
    const cost = method === 'GET' || resource === 'graphql' ? 1 : 5;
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
