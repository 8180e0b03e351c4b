// The kinds of error that callers tell apart, and `Problem`, which is reported instead of thrown.

import { z } from 'zod';

/** The user gave something wrong. The message names the cause and the cure, and is shown without a stack trace. */
export class InputError extends Error {
  override name = 'InputError';
}

/** The repository or the object is missing, empty or hidden from our credentials. GitHub does not say which. */
export class NotFoundError extends Error {
  override name = 'NotFoundError';
}

/** A service is away, overloaded, limiting us or refusing our credentials. The same call may work later. */
export class UnavailableError extends Error {
  override name = 'UnavailableError';
  readonly retryAfterSeconds: number | undefined;

  constructor(message: string, options: { retryAfterSeconds?: number; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.retryAfterSeconds = options.retryAfterSeconds;
  }
}

/** The cluster or GitHub refuses our credentials, or they lack a right. It may pass, but more often it takes a person. */
export class ForbiddenError extends UnavailableError {}

/** A repository that is read without credentials has used up the small allowance for that. Others can still be read. */
export class AnonymousLimitError extends UnavailableError {}

/** A file that an `auto` source needs was not read this time. The message is a sentence. */
export class UnreadError extends UnavailableError {}

/** A call was ended, or not made, because its function is about to time out. It says nothing about the service. */
export class OutOfTimeError extends UnavailableError {
  constructor() {
    super('The function ran out of time, and leaves the rest to the next.', { retryAfterSeconds: 0 });
  }
}

/** A service found a write invalid, or an admission policy denied it. Repeating it at once will not help. */
export class RejectedError extends Error {
  override name = 'RejectedError';
}

/** Input is larger than one of the stated limits. */
export class LimitError extends Error {
  override name = 'LimitError';
}

/** The service failed, and did not ask to be left alone: a smaller request may work at once. */
export function mayWorkInParts(error: unknown): boolean {
  return error instanceof UnavailableError && error.retryAfterSeconds === undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Why something cannot be served: a stable code for machines, and the cause and the cure for people. */
export interface Problem {
  code: string;
  message: string;
  fix: string;
}

export const problemSchema = z.object({ code: z.string(), message: z.string(), fix: z.string() });
