// The time-out and the errors that every call to AWS shares.

import { inTime, pause } from '../../common/deadline.js';
import { messageOf, UnavailableError } from '../../common/errors.js';

/** The SDK itself would wait for ever. This covers its retries too. */
const TIMEOUT_MS = 8000;
const NO_ROUTE = /^(?:ECONNREFUSED|ECONNRESET|ETIMEDOUT|E(?:HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN)$/;

/** Makes one call of the AWS SDK. Any fault that outlasts the SDK's own retries becomes an `UnavailableError`. */
export function sdkCall<T>(service: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>): Promise<T> {
  async function call(abortSignal: AbortSignal): Promise<T> {
    try {
      return await send({ abortSignal });
    } catch (error) {
      const name = error instanceof Error ? error.name : 'Error';
      const cause = abortSignal.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : `${name}: ${messageOf(error)}`;
      throw new UnavailableError(`A call to ${service} failed (${cause}).${cureFor(error, abortSignal.aborted)}`, {
        cause: error,
      });
    }
  }
  return inTime(TIMEOUT_MS, call, 'saving');
}

/** AWS's own refusals name what is wrong. A call that never got there does not. */
function cureFor(error: unknown, isTimedOut: boolean): string {
  const { code = '' } = error as NodeJS.ErrnoException;
  return isTimedOut || NO_ROUTE.test(code)
    ? ' There may be no route to AWS. In a VPC, the subnets need a NAT gateway or an endpoint for this service, and the security group must let port 443 out.'
    : '';
}

/** Waits before trying again what a batch call left undone. `attempt` counts from 1. */
export function backOff(attempt: number): Promise<void> {
  return pause(20 * 2 ** attempt * (0.5 + Math.random() / 2), 'saving');
}
