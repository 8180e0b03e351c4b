// Earlier releases stored Argo CD's messages as they came. Whatever can hold one is redacted as it is read.

import { z } from 'zod';
import { redacted } from '../../common/redact.js';

/** The words after which pathgate passes a message on. */
const LEAD = /(failed to (?:render|sync): |a retry of the sync: |dry run failed: |Degraded: |controller says: )(.*)/s;

/** For why a render or a sync failed. Only a missing folder is told in pathgate's own words. */
export function redactedAgain(message: string): string {
  return message.startsWith('its folder is not in Git: ') ? message : redacted(message);
}

export const storedReason = z
  .string()
  .overwrite((reason) => reason.replace(LEAD, (_, lead: string, message: string) => lead + redactedAgain(message)));
