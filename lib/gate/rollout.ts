import pMap from 'p-map';
import { type Application, appName, parseApplication } from '../core/argocd/application.js';
import { comparedRevisions, timeOf } from '../core/argocd/status.js';
import { LimitError, NotFoundError } from '../core/errors.js';
import type { FollowUp } from '../core/follow-up.js';
import { formatSelector } from '../core/kubernetes/selector.js';
import { type AdvanceMessage, continueChain, type Message, statusMessages } from '../core/messages.js';
import { type Assessment, assess, nextAlarm } from '../core/rollout/assess.js';
import { membershipOf, type Rollout } from '../core/rollout/rollout.js';
import type { RolloutSpec } from '../core/rollout/spec.js';
import type { FilledStage, Staged } from '../core/rollout/stages.js';
import { clipped } from '../core/util/clipped.js';
import { memoize } from '../core/util/memoize.js';
import type { ApplyContext } from '../pipeline/context.js';
import { headsOf as refsOf } from '../pipeline/git/heads.js';
import { isServed } from '../pipeline/live.js';
import { valuesOf } from '../pipeline/store/collection.js';
import { cursorId } from '../pipeline/store/store.js';
import { type AppCache, cacheFor, guardedConfig } from './cache.js';
import { gitReader, sharedWatches } from './compare.js';
import { type ClusterControls, controlsOf } from './controls.js';
import { decide } from './decide.js';
import { viewOf } from './facts.js';
import { laterPause } from './guard.js';
import { admit, fail, nextMember, type Sighted } from './member.js';
import { type Progress, type ProgressMember, readProgress, saveProgress, stagedOf } from './progress.js';
import { readControls } from './reconcile.js';

// Moving a rollout on under the guard. Each run reads all its members and their refs afresh, and stores who is admitted.

const AT_ONCE = 16;

/** Any number of these may run at once: only one can store its admissions. */
export async function advance(context: ApplyContext, message: AdvanceMessage): Promise<FollowUp[]> {
  const { store, settings, clock, report } = context;
  const { name, delivery } = message;
  if (settings.dryRun) return [];
  const [controls, swept] = await Promise.all([readControls(context), store.rollouts.get(name)]);
  const rollout = controls.rollouts.find((one) => one.name === name);
  if (!controls.guard || !rollout?.spec || !swept.value) return [];
  const stored = await readProgress(context, name);
  const before = stored.spec;
  const members = await sightMembers(context, rollout, { ...controls, progress: [before] });
  if (members === 'stale') return [{ again: message }];

  const now = clock.now();
  const pause = laterPause(controls.guard.spec, controls.pause);
  const isMixed = swept.value.members.length > 0;
  const { progress, assessment } = nextProgress(before, rollout.spec, members, { ...pause, isMixed }, now);
  if (!(await saveProgress(context, stored, progress))) return [{ again: message }];

  const subject = { delivery, rollout: name };
  const { halted, doubt, alarmAt } = progress;
  const { admissions, haltedBy } = assessment;
  if (halted && halted !== before.halted) {
    await report({ event: 'rollout halted', ...subject, app: haltedBy?.app, uid: haltedBy?.uid, cause: halted });
  }
  if (doubt && !before.doubt) await report({ event: 'rollout in doubt', ...subject, cause: doubt.cause });
  if (admissions[0])
    await report({ event: 'admitted', ...subject, stage: admissions[0].stage, applications: admissions.length });

  const chain = continueChain(message);
  const admitted = new Set(admissions.map(({ uid }) => uid));
  const concernsStatuses = settings.commitStatus && (halted !== before.halted || assessment.finished.length > 0);
  await context.outbox.send([
    ...progress.members.flatMap(({ uid, app }): Message[] =>
      admitted.has(uid) ? [{ ...chain, kind: 'reconcile', uid, app }] : [],
    ),
    // The next run sets the alarm for these ones' time-out.
    ...(admitted.size > 0 ? [{ ...chain, kind: 'advance', name } satisfies Message] : []),
    ...(concernsStatuses ? statusMessages(valuesOf(await store.reports.all()), chain) : []),
  ]);
  return alarmAt && alarmAt !== before.alarmAt
    ? [{ wake: { ...message, swept: undefined }, inSeconds: (alarmAt - now) / 1000 }]
    : [];
}

interface SightedMember extends Sighted {
  /** Why its ref cannot be read, unless that is because the ref is gone. */
  unreadable?: string;
}

/** `stale`: GitHub shows a head that plan has seen it leave. */
async function sightMembers(
  context: ApplyContext,
  rollout: Rollout,
  controls: ClusterControls,
): Promise<SightedMember[] | 'stale'> {
  const { cluster, store, settings, clock } = context;
  const apps = new Map<string, Application>();
  for (const namespace of settings.namespaces) {
    for await (const page of cluster.listApplications(namespace, formatSelector(rollout.selector ?? {}))) {
      for (const parsed of page.filter((raw) => isServed(raw, settings)).map(parseApplication)) {
        // A finalizer can keep a deleted Application for hours.
        if ('application' in parsed && !parsed.application.metadata.deletionTimestamp) {
          apps.set(parsed.application.metadata.uid, parsed.application);
        }
      }
    }
  }
  const caches = new Map((await store.appCaches.getMany([...apps.keys()])).map(({ id, value }) => [id, value]));
  const entries = new Map(controls.progress[0]?.members.map((member) => [member.uid, member]));
  const now = clock.now();
  const [controlsFor, watches, readHeads] = [
    controlsOf(controls, settings, now),
    sharedWatches(context),
    headReader(context),
  ];

  async function sight(app: Application): Promise<SightedMember | 'stale' | undefined> {
    const config = guardedConfig(app, settings);
    if (!config) return undefined;
    const { uid, labels } = app.metadata;
    const cache = cacheFor(caches.get(uid), app, config, now);
    // A pause stops the admissions, and must not hide what a member waits for.
    const known = { app, cache, onDrift: config.onDrift, now, ...controlsFor(app), paused: false };
    const stages = membershipOf([rollout], 'guard', labels).rollouts[0]?.stages ?? [];
    const blank = { uid, app: appName(app), stages, hold: known.hold, fault: known.stage?.fault };
    const blind = (unreadable?: string): SightedMember => {
      return { app, blank, unreadable, isUnchanged: true, verdict: decide({ ...known, isLikeHead: () => undefined }) };
    };
    try {
      const heads = await readHeads(cache);
      if (!Array.isArray(heads)) return heads === 'stale' ? heads : blind(heads.unreadable);
      return await gitReader(watches, cache, heads, true).answer((isLikeHead) => {
        const facts = { ...known, heads, isLikeHead };
        return {
          app,
          blank,
          heads,
          verdict: decide(facts),
          isUnchanged: viewOf(facts).hasHead(entries.get(uid)?.revisions),
        };
      });
    } catch (error) {
      if (error instanceof NotFoundError || error instanceof LimitError) return blind(error.message);
      throw error;
    }
  }

  const sighted = await pMap(apps.values(), sight, { concurrency: AT_ONCE });
  return sighted.includes('stale') ? 'stale' : sighted.filter((one) => typeof one === 'object');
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

interface Installation {
  paused: boolean;
  changedAt: number;
  /** The rollout also has members in `pin` or `sync`, which are staged apart. */
  isMixed: boolean;
}

const MIXED = 'it also has members in mode pin or sync, which it stages apart; give all its members one kind of mode';

export function nextProgress(
  before: Progress,
  spec: RolloutSpec,
  sighted: SightedMember[],
  installation: Installation,
  now: number,
): { progress: Progress; assessment: Assessment } {
  const entries = new Map(before.members.map((member) => [member.uid, member]));
  const apps = new Map(sighted.map(({ app }) => [app.metadata.uid, app]));
  let members = sighted
    .flatMap((one) => nextMember(entries.get(one.blank.uid), one, now) ?? [])
    .sort((a, b) => (a.app < b.app ? -1 : 1));
  const change = (uids: string[], how: (member: ProgressMember) => ProgressMember): void => {
    const chosen = new Set(uids);
    members = members.map((member) => (chosen.has(member.uid) ? how(member) : member));
  };
  const resumedAt = Math.max(before.resumedAt, installation.changedAt);
  const state = { ...before, paused: before.paused || installation.paused, resumedAt };
  const doubts = (earlier: FilledStage[]): ((next: Staged) => string | undefined) => {
    const isEarlier = ({ blank }: Sighted): boolean => earlier.some(({ stage }) => blank.stages.includes(stage.name));
    const [ahead, byUid] = [sighted.filter(isEarlier), new Map(members.map((member) => [member.uid, member]))];
    return (next) => (installation.isMixed ? MIXED : doubtAbout(byUid.get(next.uid), apps.get(next.uid), ahead));
  };
  const assessNow = (): Assessment =>
    assess(before.rollout, spec, stagedOf({ ...before, members }), state, now, doubts);

  const first = assessNow();
  change(
    first.timedOut.map(({ record }) => record.uid),
    (member) => fail(member, 'its stage is past the time-out'),
  );
  // A canary must be Healthy at the end of its soak, and not merely short of Degraded.
  const soaked = [
    ...first.recheck.flatMap(({ member, soaked: hasSoaked }) => (hasSoaked ? member : [])),
    ...first.unchecked,
  ];
  const healthOf = (uid: string): string => apps.get(uid)?.status?.health?.status ?? 'Unknown';
  const unwell =
    first.admissions[0] && first.isPromoted
      ? []
      : soaked.map(({ record }) => record).filter(({ uid }) => healthOf(uid) !== 'Healthy');
  const since = before.doubt?.since ?? now;
  const timeout = (first.current ?? first.stages.at(-1))?.stage.timeoutSeconds ?? 0;
  if (now >= Math.max(since, resumedAt) + timeout * 1000) {
    change(
      unwell.map(({ uid }) => uid),
      (member) => fail(member, `past the time-out, it still is ${healthOf(member.uid)}`),
    );
  }

  const assessed = assessNow();
  const assessment = unwell[0] ? { ...assessed, admissions: [], finished: [] } : assessed;
  const cause = unwell[0] && !assessed.halted ? `${unwell[0].app} is ${healthOf(unwell[0].uid)}` : assessed.doubt;
  const stage = assessment.admissions[0]?.stage ?? '';
  change(
    assessment.admissions.map(({ uid }) => uid),
    (member) => admit(member, apps.get(member.uid), stage, now),
  );
  change(
    assessment.finished.map(({ record }) => record.uid),
    ({ staging, sources, missed, ...member }) => member,
  );
  const doubt = cause === undefined ? undefined : { cause: clipped(cause), since };
  return {
    assessment,
    progress: { ...before, members, halted: assessment.halted, doubt, alarmAt: nextAlarm(before, assessment, now) },
  };
}

/** Why nobody can tell whether the `earlier` members have had this one's change. */
function doubtAbout(
  member: ProgressMember | undefined,
  app: Application | undefined,
  earlier: SightedMember[],
): string | undefined {
  const unread = earlier.find(({ unreadable }) => unreadable);
  if (unread) return `${unread.blank.app} cannot be read: ${unread.unreadable}`;
  if (!member?.missed || !app) return undefined;
  // The paths missed this change, so it shows on a canary only once Argo CD has polled there too.
  const isExamined = ({ app: other, verdict }: Sighted): boolean =>
    !verdict.requeue &&
    (comparedRevisions(other).join() === comparedRevisions(app).join() ||
      timeOf(other.status?.reconciledAt) > member.since);
  const behind = earlier.find((other) => !isExamined(other));
  return behind && `Argo CD has not shown whether ${behind.blank.app} lacks the change that the paths missed`;
}
