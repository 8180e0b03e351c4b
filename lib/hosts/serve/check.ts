// Both ends of `POST /check`, by which `pathgate check` asks a running `serve` for its proofs.

import { timingSafeEqual } from 'node:crypto';
import { InputError, messageOf } from '../../common/errors.js';
import { baseUrlProblem, normalBaseUrl } from '../../common/http.js';
import type { Proof } from '../../gate/links/link.js';
import { answerSchema, checkAuthorization } from '../../gate/links/requests.js';

const CLOCK_SKEW_SECONDS = 300;
const PATIENCE_MS = 50_000;

/** With no secret nobody may ask. */
export function mayCheck(authorization: string | undefined, secrets: string[], now: number): boolean {
  const seconds = Number(/^Pathgate (\d{1,12})\./.exec(authorization ?? '')?.[1]);
  if (!(Math.abs(now / 1000 - seconds) <= CLOCK_SKEW_SECONDS)) return false;
  const given = Buffer.from(authorization ?? '');
  return secrets.some((secret) => {
    const expected = Buffer.from(checkAuthorization(secret, seconds));
    return expected.length === given.length && timingSafeEqual(expected, given);
  });
}

/** `url` is where it listens, or its webhook's address. */
export async function checkServe(url: string, secret: string | undefined): Promise<Proof[]> {
  const problem = baseUrlProblem(url);
  if (problem) throw new InputError(`--url ${problem}.`);
  if (!secret) {
    throw new InputError(
      'GITHUB_WEBHOOK_SECRET is not set. The request is signed with it, so give "serve" and this command the same one. Without one, "pathgate status" shows what "serve" has found by itself.',
    );
  }
  const base = normalBaseUrl(url).replace(/\/webhook$/, '');
  const broken = (message: string, fix: string): Proof[] => [{ link: 'serve', outcome: 'broken', message, fix }];
  try {
    const response = await fetch(`${base}/check`, {
      method: 'POST',
      headers: { authorization: checkAuthorization(secret, Math.floor(Date.now() / 1000)) },
      redirect: 'manual',
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const answer = answerSchema.safeParse(await response.json().catch(() => undefined)).data;
    if (response.ok && answer) return answer.proofs;
    return response.status === 401
      ? broken(
          "it refuses the request's signature",
          'give it and this command the same GITHUB_WEBHOOK_SECRET, and the same time',
        )
      : broken(
          `${base}/check answers with no proofs (${response.status})`,
          'give --url the address of a "serve" of this release, and let any proxy pass POST /check',
        );
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error) || 'no connection';
    return broken(
      `it gives no answer at ${base} (${cause})`,
      'start it, or give --url the address in its log line "listening"',
    );
  }
}
