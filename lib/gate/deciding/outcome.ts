import { autoSyncIsOn, DRY_SOURCE } from '../../argocd/application.js';
import { deployedOn, isLastListed, syncMarker } from '../../argocd/deployed.js';
import { hidesKeptEdits } from '../../argocd/ignore-rules.js';
import { activeOperation } from '../../argocd/status.js';
import { OVER_LIMIT } from '../../git/host.js';
import type { GateEvent } from '../reporting/events.js';
import { type AppCache, newDecision, openDecision } from '../table/cache.js';
import { type Decision, isFailure } from '../table/decisions.js';
import { driftAtStake } from './drift.js';
import { type Facts, hasChanged, notesAreErased, type Verdict, viewOf } from './facts.js';

// What one reconcile leaves in the table and says to people. None of it causes a deployment.

const WRITES_KEPT = 20;
const RESOURCES_KEPT = 50;

export interface Reconciled {
  cache: AppCache;
  events: GateEvent[];
}

/** The fields of the cache that `outcomeOf` sets. Plan and the sweep own the others. */
export const OUTCOME_FIELDS = [
  'seenSync',
  'remembered',
  'inherited',
  'drift',
  'driftedAt',
  'standing',
  'hold',
  'rollout',
  'unguardedSync',
  'carried',
] as const satisfies (keyof AppCache)[];

/** `verdict.write` has been made. */
export function outcomeOf(facts: Facts, verdict: Verdict, delivery: string): Reconciled {
  const { app, cache, hold, stage, heads, now } = facts;
  const { write, rehearsed, state, reason, blocker } = verdict;
  const events: GateEvent[] = [];
  const decision = nextDecision(facts, verdict, delivery);
  const shown = decision ?? cache.decision;
  const subject = {
    ...{
      delivery: decision?.delivery ?? delivery,
      app: cache.app,
      uid: cache.uid,
      mode: cache.mode ?? ('guard' as const),
    },
    ...{ number: shown?.number ?? 0, commit: decision?.commit },
  };

  if (hold?.id !== cache.hold?.id) {
    const { app: name, uid } = cache;
    if (hold) events.push({ event: 'held', app: name, uid, hold });
    else if (cache.hold) events.push({ event: 'hold ended', app: name, uid, hold: cache.hold });
  }
  if (write) events.push({ event: 'wrote', ...subject, write: write.kind, detail: write.detail });
  if (write?.isMissed) events.push({ event: 'missed change', ...subject, resources: viewOf(facts).differing });
  if (rehearsed && decision?.rehearsed !== openDecision(cache)?.rehearsed) {
    events.push({ event: 'dry run', ...subject, files: decision?.files ?? [], detail: decision?.rehearsed ?? '' });
  }
  if (blocker !== cache.standing?.blocker && (blocker === 'hold' || blocker === 'drift')) {
    events.push({ event: `awaits ${blocker}`, ...subject, cause: reason });
  }
  if (decision?.end) {
    const { outcome, message: cause, fix } = decision.end;
    events.push({ event: 'closing', entry: decision });
    events.push({ event: isFailure(outcome) ? 'failed' : 'ended', ...subject, outcome, cause, fix });
    if (decision.overwritten && !decision.overwritten.doubt) {
      events.push({ event: 'overwrote drift', ...subject, ...decision.overwritten });
    }
    if (decision.kept) events.push({ event: 'kept drift', ...subject, ...decision.kept });
  }

  const isIdle = !activeOperation(app);
  const isOver = isIdle && heads !== undefined && (!decision || decision.end !== undefined);
  const isSettled = isOver && !verdict.owes;
  const isSynced = app.status?.sync?.status === 'Synced' && !hidesKeptEdits(app);
  const drift = write?.kind === 'check' || isSynced ? undefined : (verdict.drift ?? cache.drift);
  return {
    events,
    cache: {
      ...cache,
      decision: shown,
      seenSync: isOver ? syncMarker(app) : cache.seenSync,
      remembered: isIdle ? remember(facts, verdict) : cache.remembered,
      inherited: isSettled ? undefined : cache.inherited,
      drift: drift?.length && cache.seenSync === syncMarker(app) ? drift.slice(0, RESOURCES_KEPT) : undefined,
      driftedAt: isSynced ? undefined : (cache.driftedAt ?? (state === 'drifted' ? now : undefined)),
      standing: state === 'up to date' ? undefined : { state, reason, blocker },
      hold,
      rollout: stage?.rollout,
      problem: cache.problem?.code === OVER_LIMIT ? cache.problem : undefined,
      slow: undefined,
      carried: stillCarried(facts, verdict),
      behind: decision && !decision.end ? cache.behind : undefined,
    },
  };
}

/** The open decision with this reconcile in it. One is opened for a change that plan has not announced. */
function nextDecision(facts: Facts, verdict: Verdict, delivery: string): Decision | undefined {
  const { cache, heads, now } = facts;
  const { write, rehearsed, blocker, end, owes, isOfDrySource } = verdict;
  const asksArgo = write?.kind === 'permit' || write?.kind === 'sync' || write?.kind === 'refresh';
  const isWork = asksArgo || (blocker !== undefined && owes !== undefined);
  const view = viewOf(facts);
  const at = isOfDrySource ? DRY_SOURCE : cache.sources.findIndex(Boolean);
  const cause = owes === 'missed' ? 'missed' : owes || isOfDrySource || hasChanged(view) ? 'changed' : 'edited';
  const commit = cause === 'edited' ? undefined : isOfDrySource ? cache.heads[at]?.commit : view.heads[at];
  const opened = isWork
    ? { ...newDecision(cache, cause, now), delivery, repo: cache.sources[at]?.repo, commit }
    : undefined;
  const decision = openDecision(cache) ?? opened;
  if (!decision) return undefined;

  const isLogged = write && write.kind !== 'note';
  const atStake = write?.kind === 'permit' ? driftAtStake(view) : undefined;
  const { kept, overwritten } = write?.edits ?? { kept: decision.kept, overwritten: decision.overwritten ?? atStake };
  const hasApplied = !end || end.outcome === 'synced' || end.outcome === 'failed to sync';
  return {
    ...decision,
    revisions:
      asksArgo || !decision.revisions[0] ? (heads ?? view.heads).map((head) => head || null) : decision.revisions,
    writes: [...decision.writes, ...(isLogged ? [{ at: now, kind: write.kind, detail: write.detail }] : [])].slice(
      -WRITES_KEPT,
    ),
    // The refresh may be for a newer head than the one that plan described.
    inAnnotation: write?.kind === 'refresh' ? undefined : decision.inAnnotation,
    rehearsed: rehearsed ? `would have ${rehearsed.detail}` : decision.rehearsed,
    rendersNew: decision.rendersNew ?? verdict.rendersNew,
    awaitedAt: decision.awaitedAt ?? (blocker === 'drift' ? now : undefined),
    overwritten: hasApplied ? overwritten : undefined,
    kept: hasApplied ? kept : undefined,
    end: end && { ...end, at: now },
  };
}

/** Its notes are written once, and `wasSync` has done its job when auto-sync is on again. */
function stillCarried({ app, cache: { carried } }: Facts, { write }: Verdict): AppCache['carried'] {
  const isPending = carried?.marker === syncMarker(app) && (carried.settled ?? carried.rolledBackFrom);
  if (isPending && write?.kind !== 'migrate') return carried;
  return carried?.wasSync && !autoSyncIsOn(app) ? { wasSync: true } : undefined;
}

function remember({ app, cache }: Facts, { write }: Verdict): AppCache['remembered'] {
  const marker = syncMarker(app);
  // What Argo CD's records say is just being rewritten.
  if (write?.kind === 'migrate') return undefined;
  if (write?.settled) return { marker, revisions: write.settled };
  const deployed = deployedOn(app);
  const { remembered } = cache;
  if (!deployed || (remembered && notesAreErased(app) && isLastListed(app, remembered.marker))) return remembered;
  return { marker, revisions: deployed.revisions, failure: deployed.failure, rolledBack: deployed.rolledBack };
}
