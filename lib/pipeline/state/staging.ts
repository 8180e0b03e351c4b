import type { Table } from '../../core/ports.js';
import type { AppRecord, Staging } from '../../core/record.js';
import { stateOf } from './state.js';

/** Changes a target's place in its rollout. Gives the new record, or undefined if the target is gone or `change` is empty. */
export async function changeStaging(
  table: Table,
  uid: string,
  targetId: string,
  change: (staging: Staging) => Partial<Staging>,
): Promise<AppRecord | undefined> {
  let changed: AppRecord | undefined;
  await stateOf(table).records.update(uid, (record) => {
    const staging = record?.target.id === targetId ? record.target.staging : undefined;
    const news = staging ? change(staging) : {};
    const hasNews = record && staging && Object.keys(news).length > 0;
    changed = hasNews ? { ...record, target: { ...record.target, staging: { ...staging, ...news } } } : undefined;
    return changed;
  });
  return changed;
}
