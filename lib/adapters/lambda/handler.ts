import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type { Telemetry } from './telemetry.js';

/**
 * Leaves time-outs to Lambda, which ends the process. middy's own answers early and stops nothing, so the work would
 * be frozen, and go on during a later invocation with what it had read before.
 */
export function lambdaHandler<Event, Result>(
  { middleware }: Telemetry,
  handle: (event: Event, context: Context) => Promise<Result>,
): (event: Event, context: Context) => Promise<Result> {
  return middy<Event, Result>({ timeoutEarlyInMillis: 0 }).use(middleware).handler(handle);
}
