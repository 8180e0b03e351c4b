import type { Refresh, SetRecord } from '../../core/application-set/record.js';
import { afterTakingIn, afterWrite, nextRefreshStep } from '../../core/application-set/refresh.js';
import { ANNOTATIONS } from '../../core/argocd/annotations.js';
import { ForbiddenError, RejectedError } from '../../core/errors.js';
import type { FollowUp } from '../../core/follow-up.js';
import { metadataOf } from '../../core/inputs/fields.js';
import type { SetMessage } from '../../core/messages.js';
import { clipped } from '../../core/util/clipped.js';
import type { ApplyContext } from '../context.js';
import { splitName } from '../live.js';
import { readPause, setId } from '../store/store.js';
import { takeInChanged, takeInMembers } from './generated.js';

/** A busy controller writes the set's status all the time, so conflicts are common. */
const STEPS_AT_ONCE = 8;

/** Takes the next steps of one ApplicationSet's refresh. The sweep sends it again while that is unfinished. */
export async function refreshSet(context: ApplyContext, message: SetMessage): Promise<FollowUp[]> {
  const { store, settings } = context;
  if (!settings.applicationSets || settings.dryRun) return [];
  for (let steps = 0; steps < STEPS_AT_ONCE; steps++) {
    const record = (await store.sets.get(setId(message))).value;
    if (!record?.refresh) return [];
    try {
      const followUps = await takeStep(context, message, record, record.refresh);
      if (followUps) return followUps;
    } catch (error) {
      if (!(error instanceof ForbiddenError || error instanceof RejectedError)) throw error;
      await noteCause(context, record, clipped(error.message));
      return [];
    }
  }
  return [{ again: message }];
}

/** Undefined if another step can follow at once. */
async function takeStep(
  context: ApplyContext,
  message: SetMessage,
  record: SetRecord,
  refresh: Refresh,
): Promise<FollowUp[] | undefined> {
  const { cluster, store, clock, report } = context;
  const [namespace, name] = splitName(record.set);
  const set = await cluster.getApplicationSet(namespace, name);
  const { uid, resourceVersion } = metadataOf(set);
  if (uid !== record.uid) return [];

  const step = nextRefreshStep(refresh, set, clock.now());
  switch (step.kind) {
    case 'rest':
      return message.swept ? [] : [{ wake: message, inSeconds: step.seconds }];
    case 'wait':
      if (step.cause) await noteCause(context, record, step.cause);
      return [{ again: message }];
    case 'take in': {
      const hadEffect = await takeInChanged(context, record, step.from, refresh.delivery);
      if (!hadEffect && step.mayBeLate) await takeInMembers(context, record, set, refresh.delivery);
      await revise(context, record, (stored) => afterTakingIn(stored, refresh, hadEffect, clock.now()));
      return undefined;
    }
    case 'write': {
      const watchFrom = refresh.watchFrom ?? (await cluster.applicationsVersion(namespace));
      if ((await readPause(store)).paused) return [];
      const patch = { metadata: { annotations: { [ANNOTATIONS.setRefresh]: step.value } } };
      const outcome = await cluster.patchApplicationSet(namespace, name, String(resourceVersion), patch);
      if (outcome !== 'written') return undefined;
      await revise(context, record, (stored) =>
        afterWrite(stored, refresh, { counts: step.counts, watchFrom, now: clock.now() }),
      );
      await report({ event: 'set refreshed', delivery: refresh.delivery, set: record.set, repo: record.repo });
      return [{ again: message, news: true }];
    }
  }
}

function revise(
  { store }: ApplyContext,
  record: SetRecord,
  change: (stored: Refresh) => Refresh | undefined,
): Promise<unknown> {
  return store.sets.update(
    setId(record),
    (stored) => stored?.refresh && { ...stored, refresh: change(stored.refresh) },
  );
}

async function noteCause(context: ApplyContext, record: SetRecord, cause: string): Promise<void> {
  const { set, repo, refresh } = record;
  if (refresh?.cause === cause) return;
  await revise(context, record, (stored) => ({ ...stored, cause }));
  await context.report({ event: 'set unserved', delivery: refresh?.delivery, set, repo, cause });
}
