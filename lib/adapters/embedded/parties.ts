import { isBackground, parseMessage } from '../../core/messages.js';
import type { Party } from './backlog.js';
import type { StoredMessage } from './stored-message.js';

const EVERYONE: Party = { name: '', most: (slots) => slots };

/** However many of the sweep's looks hang, pushes find room. And so they do beside another push whose patches hang. */
export function partyOf({ body }: StoredMessage): Party {
  const message = parseMessage(body);
  if (message?.kind === 'decision') return { name: message.delivery, most: (slots) => Math.max(1, slots - 1) };
  if (message?.kind !== 'hint' || !isBackground(message)) return EVERYONE;
  return { name: 'sweep', most: (slots) => Math.ceil(slots / 4) };
}
