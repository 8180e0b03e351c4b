import type { Heartbeat } from '../../core/installation/state.js';
import { answer, type WebhookAnswer } from '../../pipeline/receive.js';

/** Anyone may ask, so names and causes stay in the log. `swept` is this process's last sweep. */
export function healthOf(swept: Heartbeat | undefined, stateTrouble: string | undefined): WebhookAnswer {
  if (stateTrouble) return answer(503, 'the state folder is full or damaged; the log says what to do');
  if (!swept) return answer(503, 'the first sweep is not done');
  const isWhole = !swept.gaps && !swept.resting;
  return answer(200, isWhole ? 'ok' : 'ok, but some Applications are left out; see the log, or "pathgate status"');
}
