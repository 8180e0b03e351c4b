import pMap from 'p-map';
import { type Application, applicationsIn, appName } from '../../argocd/application.js';
import { comparedRevisions, timeOf } from '../../argocd/status.js';
import { memoize } from '../../common/collections.js';
import { LimitError, NotFoundError } from '../../common/errors.js';
import { formatSelector } from '../../common/selector.js';
import { clipped } from '../../common/text.js';
import { headsOf as refsOf } from '../../git/heads.js';
import { gitReader, sharedWatches } from '../compare.js';
import { configOf, isFollowed, isInScope } from '../config.js';
import type { ApplyContext } from '../context.js';
import { type ClusterControls, controlsOf, readControls } from '../controls.js';
import { decideSync } from '../decide.js';
import { type Verdict, viewOf } from '../deciding/facts.js';
import { hydrationStep } from '../deciding/hydration.js';
import { isSwept, type Pause } from '../guard/settings.js';
import { type AdvanceMessage, continueChain, type Message, type Requeue, statusMessages } from '../messages.js';
import { type AppCache, cacheFor } from '../table/cache.js';
import { valuesOf } from '../table/collection.js';
import { cursorId } from '../table/cursor.js';
import { type Assessment, assess, type Doubts } from './assess.js';
import { membershipOf, type Rollout } from './definition.js';
import type { RolloutSpec } from './format.js';
import { admit, fail, type LiveMember, mayBeCuredByEdit, nextMember } from './member.js';
import { type Progress, readProgress, saveProgress } from './progress.js';
import type { Member } from './stages.js';

// Moving a rollout on. Each run reads all its members and their refs afresh, and stores who is admitted.

const AT_ONCE = 16;

/** Any number of these may run at once: only one can store its admissions. */
export async function advance(context: ApplyContext, message: AdvanceMessage): Promise<Requeue[]> {
  const { store, settings, clock, report } = context;
  const { name, delivery } = message;
  if (settings.dryRun) return [];
  const controls = await readControls(context);
  const rollout = controls.rollouts.find((one) => one.name === name);
  if (!isSwept(controls.guard) || !rollout?.spec) return [];
  const stored = await readProgress(context, name);
  const before = stored.spec;
  const members = await readMembers(context, rollout, { ...controls, progress: [before] });
  if (members === 'stale') return [{ requeue: message }];

  const now = clock.now();
  const { progress, assessment } = nextProgress(before, rollout.spec, members, controls.pause, now);
  if (!(await saveProgress(context, stored, progress))) return [{ requeue: message }];

  const subject = { delivery, rollout: name };
  const { halted, doubt, alarmAt } = progress;
  const { admitted, current, haltedBy } = assessment;
  if (halted && halted !== before.halted) {
    await report({ event: 'rollout halted', ...subject, app: haltedBy?.app, uid: haltedBy?.uid, cause: halted });
  }
  if (doubt && !before.doubt) await report({ event: 'rollout in doubt', ...subject, cause: doubt.cause });
  if (current && admitted[0])
    await report({ event: 'admitted', ...subject, stage: current.stage.name, applications: admitted.length });

  const chain = continueChain(message);
  const concernsStatuses = settings.commitStatus && (halted !== before.halted || assessment.finished.length > 0);
  await context.outbox.send([
    ...admitted.map(({ uid, app }): Message => ({ ...chain, kind: 'reconcile', uid, app })),
    // The next run sets the alarm for these ones' time-out.
    ...(admitted[0] ? [{ ...chain, kind: 'advance', name } satisfies Message] : []),
    ...(concernsStatuses ? statusMessages(valuesOf(await store.reports.all()), chain) : []),
  ]);
  return alarmAt && alarmAt !== before.alarmAt
    ? [{ message: { ...message, swept: undefined }, requeueAfter: (alarmAt - now) / 1000 }]
    : [];
}

interface ReadMember extends LiveMember {
  /** Why its ref cannot be read, unless that is because the ref is gone. */
  unreadable?: string;
  /** Present while a change to its hydrator's dry source has not reached the branch that it syncs. */
  hydration?: Verdict;
}

/** `stale`: GitHub shows a head that plan has seen it leave. */
async function readMembers(
  context: ApplyContext,
  rollout: Rollout,
  controls: ClusterControls,
): Promise<ReadMember[] | 'stale'> {
  const { cluster, store, settings, clock } = context;
  const apps = new Map<string, Application>();
  for await (const app of applicationsIn(cluster, settings.namespaces, formatSelector(rollout.selector ?? {}))) {
    // A finalizer can keep a deleted Application for hours.
    if (isInScope(app, settings) && !app.metadata.deletionTimestamp) apps.set(app.metadata.uid, app);
  }
  const caches = new Map((await store.caches.getMany([...apps.keys()])).map(({ id, value }) => [id, value]));
  const entries = new Map(controls.progress[0]?.members.map((member) => [member.uid, member]));
  const now = clock.now();
  const [controlsFor, watches, readHeads] = [
    controlsOf(controls, settings, now),
    sharedWatches(context),
    headReader(context),
  ];

  async function readMember(app: Application): Promise<ReadMember | 'stale' | undefined> {
    const config = configOf(app, settings);
    if (config.mode !== 'guard' || !isFollowed(config)) return undefined;
    const { uid, labels } = app.metadata;
    const cache = cacheFor(caches.get(uid), app, config, now);
    // A pause stops the admissions, and must not hide what a member waits for.
    const known = { app, cache, onDrift: config.onDrift, now, ...controlsFor(app, config.mode), paused: false };
    const stages = membershipOf([rollout], labels)?.stages ?? [];
    const blank = { uid, app: appName(app), stages, hold: known.hold, fault: known.stage?.fault };
    const blind = (unreadable?: string): ReadMember => {
      const verdict = decideSync(viewOf({ ...known, isLikeHead: () => undefined }));
      return { app, blank, unreadable, isUnchanged: true, verdict };
    };
    try {
      const heads = await readHeads(cache);
      if (!Array.isArray(heads)) return heads === 'stale' ? heads : blind(heads.unreadable);
      return await gitReader(watches, cache, heads, true).answer((isLikeHead) => {
        const view = viewOf({ ...known, heads, isLikeHead });
        return {
          app,
          blank,
          heads,
          verdict: decideSync(view),
          hydration: hydrationStep(view),
          isUnchanged: view.hasHead(entries.get(uid)?.revisions),
        };
      });
    } catch (error) {
      if (error instanceof NotFoundError || error instanceof LimitError) return blind(error.message);
      throw error;
    }
  }

  const live = await pMap(apps.values(), readMember, { concurrency: AT_ONCE });
  return live.includes('stale') ? 'stale' : live.filter((one) => typeof one === 'object');
}

/** All members are judged at one moment of Git. By plan's heads, production's ref could be ahead of the canary's. */
function headReader({
  git,
  store,
}: ApplyContext): (cache: AppCache) => Promise<string[] | 'stale' | { unreadable?: string }> {
  const repos = new Map<string, ReturnType<typeof refsOf>>();
  const recents = new Map<string, Promise<string[] | undefined>>();
  return async ({ sources }) => {
    const heads: string[] = [];
    for (const source of sources) {
      const resolved =
        source && (await memoize(repos, source.repo, () => refsOf(git, source.repo)).resolve(source.ref));
      if (resolved && 'problem' in resolved) {
        return resolved.problem.code === 'ref-missing' ? {} : { unreadable: resolved.problem.message };
      }
      if (source && resolved) {
        const id = cursorId(source);
        const recent = await memoize(recents, id, async () => (await store.cursors.get(id)).value?.recent);
        if (recent?.includes(resolved.head.commit)) return 'stale';
      }
      heads.push(resolved?.head.commit ?? '');
    }
    return heads;
  };
}

function nextProgress(
  before: Progress,
  spec: RolloutSpec,
  live: ReadMember[],
  pause: Pause | undefined,
  now: number,
): { progress: Progress; assessment: Assessment } {
  const entries = new Map(before.members.map((member) => [member.uid, member]));
  const apps = new Map(live.map(({ app }) => [app.metadata.uid, app]));
  let members = live
    .flatMap((one) => nextMember(entries.get(one.blank.uid), one, now) ?? [])
    .sort((a, b) => (a.app < b.app ? -1 : 1));
  const change = (some: Member[], how: (member: Member) => Member): void => {
    const chosen = new Set(some.map(({ uid }) => uid));
    members = members.map((member) => (chosen.has(member.uid) ? how(member) : member));
  };
  const resumedAt = Math.max(before.resumedAt, pause?.changedAt ?? 0);
  const paused = before.paused || pause?.paused === true;
  const doubts: Doubts = (earlier) => {
    const ahead = live.filter(({ blank }) => earlier.some(({ stage }) => blank.stages.includes(stage.name)));
    return (next) => doubtAbout(next, apps.get(next.uid), ahead);
  };
  const assessNow = (): Assessment => assess(spec, { ...before, members, paused, resumedAt }, now, doubts);

  const first = assessNow();
  change(first.timedOut, (member) => fail(member, 'its stage is past the time-out'));
  // A canary must be Healthy at the end of its soak, and not merely short of Degraded.
  const healthOf = ({ uid }: Member): string => apps.get(uid)?.status?.health?.status ?? 'Unknown';
  const soaked = first.admitted[0] && first.isPromoted ? [] : first.soaked;
  const edited = soaked.filter((one) => mayBeCuredByEdit(one, apps.get(one.uid)));
  change(edited, (member) => fail(member, 'it was edited during its soak, and has not been Healthy throughout'));
  const unwell = soaked.filter((one) => healthOf(one) !== 'Healthy');
  const since = before.doubt?.since ?? now;
  const timeout = (first.current ?? first.stages.at(-1))?.stage.timeoutSeconds ?? 0;
  if (now >= Math.max(since, resumedAt) + timeout * 1000) {
    change(unwell, (member) => fail(member, `past the time-out, it still is ${healthOf(member)}`));
  }

  const assessed = assessNow();
  const assessment = unwell[0] ? { ...assessed, admitted: [], finished: [] } : assessed;
  const cause = unwell[0] && !assessed.halted ? `${unwell[0].app} is ${healthOf(unwell[0])}` : assessed.doubt;
  change(assessment.admitted, (member) =>
    admit(member, apps.get(member.uid), assessment.current?.stage.name ?? '', now),
  );
  change(assessment.finished, ({ staging, sources, refs, missed, ...member }) => member);
  const doubt = cause === undefined ? undefined : { cause: clipped(cause), since };
  return {
    assessment,
    progress: { ...before, members, halted: assessment.halted, doubt, alarmAt: nextAlarm(before, assessment, now) },
  };
}

/** The longest that SQS delays a message. */
const LONGEST_ALARM_MS = 900_000;

/** When the next delayed message is due. One that comes in time is kept, so that they do not multiply. */
function nextAlarm({ alarmAt }: Progress, { wakeAt = Infinity }: Assessment, now: number): number | undefined {
  if (alarmAt !== undefined && alarmAt > now && alarmAt <= wakeAt) return alarmAt;
  return wakeAt === Infinity ? undefined : Math.min(wakeAt, now + LONGEST_ALARM_MS);
}

/** Why nobody can tell whether the `earlier` members have had this one's change. */
function doubtAbout(member: Member, app: Application | undefined, earlier: ReadMember[]): string | undefined {
  const unread = earlier.find(({ unreadable }) => unreadable);
  if (unread) return `${unread.blank.app} cannot be read: ${unread.unreadable}`;
  // Each stage's branch is hydrated apart, and production's can be first.
  const dry = earlier.find(({ hydration }) => hydration);
  if (dry?.hydration) {
    const { state, reason } = dry.hydration;
    return `${dry.blank.app} ${state === 'failed' ? 'fails to hydrate' : `waits for ${reason}`}`;
  }
  if (!member.missed || !app) return undefined;
  // The paths missed this change, so it shows on a canary only once Argo CD has polled there too.
  const isExamined = ({ app: other, verdict }: LiveMember): boolean =>
    !verdict.requeue &&
    (comparedRevisions(other).join() === comparedRevisions(app).join() ||
      timeOf(other.status?.reconciledAt) > member.since);
  const behind = earlier.find((other) => !isExamined(other));
  return behind && `Argo CD has not shown whether ${behind.blank.app} lacks the change that the paths missed`;
}
