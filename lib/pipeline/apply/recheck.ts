import pMap from 'p-map';
import { UnavailableError } from '../../core/errors.js';
import type { AppRecord } from '../../core/record/schema.js';
import type { Assessment, Recheck } from '../../core/rollout/assess.js';
import type { Member } from '../../core/rollout/stages.js';
import { isFailed, lastVerdictOn, type Verdict } from '../../core/rollout/verdict.js';
import type { ApplyContext } from '../context.js';
import { readLive } from '../live.js';
import { restage } from '../store/rollouts.js';
import { decider } from './questions.js';

const READS_AT_ONCE = 8;

/** `failed`: failures have been stored, so the assessment is out of date. */
export type Rechecked = 'healthy' | 'failed' | { doubt: string };

/** The last look before members are admitted. A doubt that is `overdue` counts as a failure. */
export async function recheck(
  context: ApplyContext,
  records: AppRecord[],
  assessment: Assessment,
  overdue: boolean,
): Promise<Rechecked> {
  const byUid = new Map(records.map((record) => [record.uid, record]));
  const checkOne = async (one: Recheck): Promise<Rechecked> => {
    const verdict = await lastVerdict(context, byUid, one);
    if (verdict === 'healthy' || ('doubt' in verdict && assessment.isPromoted)) return 'healthy';
    if ('doubt' in verdict && !overdue) return { doubt: `${one.member.record.app} ${verdict.doubt}` };
    const cause = 'failure' in verdict ? verdict.failure : `past the time-out, it still ${verdict.doubt}`;
    await restage(context.store, [one.member], { kind: 'failed', cause });
    return 'failed';
  };
  const results = await pMap(assessment.recheck, checkOne, { concurrency: READS_AT_ONCE });
  return results.includes('failed') ? 'failed' : (results.find((result) => result !== 'healthy') ?? 'healthy');
}

/** The last look before members leave the rollout's view. One in doubt stays, for the look before any admission. */
export async function toRetire(
  context: ApplyContext,
  records: AppRecord[],
  { finished, unchecked }: Assessment,
): Promise<Member[] | 'failed'> {
  const byUid = new Map(records.map((record) => [record.uid, record]));
  const checkOne = async (member: Member): Promise<Verdict> => {
    const verdict = await lastVerdict(context, byUid, { member, soaked: true });
    if (isFailed(verdict)) await restage(context.store, [member], { kind: 'failed', cause: verdict.failure });
    return verdict;
  };
  const verdicts = await pMap(unchecked, checkOne, { concurrency: READS_AT_ONCE });
  if (verdicts.some(isFailed)) return 'failed';
  const inDoubt = new Set(unchecked.filter((_, index) => verdicts[index] !== 'healthy'));
  return finished.filter((member) => !inDoubt.has(member));
}

async function lastVerdict(
  context: ApplyContext,
  records: ReadonlyMap<string, AppRecord>,
  { member, soaked }: Recheck,
): Promise<Verdict> {
  const record = records.get(member.record.uid);
  if (!record) return { doubt: 'is gone' };
  try {
    const live = await readLive(context, record);
    if (!('app' in live)) return { doubt: `is ${live.is}` };
    const decide = decider(context, { record, app: live.app, config: live.config, now: context.clock.now() });
    return await decide((situation) => lastVerdictOn(situation, soaked));
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    return { doubt: `cannot be read: ${error.message}` };
  }
}
