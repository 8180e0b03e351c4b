import { InvalidArgumentError } from 'commander';
import { parseGoDuration } from '../../core/kubernetes/go-duration.js';

const LONGEST_REASON = 500;

/** In milliseconds. */
export function durationArgument(text: string): number {
  const milliseconds = parseGoDuration(text.trim()) ?? 0;
  if (milliseconds < 1000)
    throw new InvalidArgumentError('Give a second or more, in s, m or h: 90s, 2h, 1h30m or 48h.');
  return milliseconds;
}

export function reasonArgument(text: string): string {
  const reason = text.trim();
  if (reason && reason.length <= LONGEST_REASON) return reason;
  throw new InvalidArgumentError(`Say why in 1 to ${LONGEST_REASON} characters.`);
}
