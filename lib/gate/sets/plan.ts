// Plan's part for ApplicationSets.

import pMap from 'p-map';
import { memoize } from '../../common/collections.js';
import type { Stored } from '../../common/ports.js';
import { isSameValue } from '../../common/values.js';
import type { Heads } from '../../git/heads.js';
import { gitProblem } from '../../git/host.js';
import type { Head } from '../../git/refs.js';
import { generatorFingerprint } from '../../watch/generators/fingerprint.js';
import { generatorKey, type WatchedGenerator } from '../../watch/generators/watch.js';
import type { PlanContext } from '../context.js';
import { type Hint, type Requeue, setMessageFor } from '../messages.js';
import { isDownToReserve } from '../planning/allowance.js';
import { awaitedAmong, chainOf, concerns, hintAgainAt } from '../planning/hints.js';
import { type GeneratorResult, onGeneratorsRead, type SetRecord } from './record.js';

const AT_ONCE = 8;

interface RefOfSets {
  /** The hints that concern it. */
  hints: Hint[];
  head?: Head;
  /** Set if GitHub could not be read. */
  retryAfterSeconds?: number;
}

/** A repository's ApplicationSets, and those of their generators that some hints concern. */
export interface FollowingSets {
  repo: string;
  hints: Hint[];
  stored: Stored<SetRecord>[];
  /** By `generatorKey`. */
  generators: Map<string, SetRecord['generators'][number]>;
}

export async function setsFollowing(
  { store, settings }: PlanContext,
  repo: string,
  hints: Hint[],
): Promise<FollowingSets> {
  const stored = settings.applicationSets ? await store.sets.all(`${repo}#`) : [];
  const generators = stored
    .flatMap(({ value }) => value?.generators ?? [])
    .filter(({ ref }) => hints.some((hint) => concerns(hint, ref)));
  return { repo, hints, stored, generators: new Map(generators.map((one) => [generatorKey(one), one])) };
}

/**
 * Asks for a refresh of each ApplicationSet whose Git generators would give something else at the present heads.
 * It needs no claim: if two runs overlap, the older result costs one more refresh, and none is lost.
 */
export async function planSets(
  context: PlanContext,
  heads: Heads,
  { repo, hints, stored, generators }: FollowingSets,
): Promise<Requeue[]> {
  if (generators.size === 0 || isDownToReserve(context, repo, hints[0]?.lane)) return [];
  const refs = new Map<string, RefOfSets>();
  const refOf = (ref: string): RefOfSets =>
    memoize(refs, ref, () => ({ hints: hints.filter((hint) => concerns(hint, ref)) }));

  async function read(generator: WatchedGenerator): Promise<GeneratorResult> {
    const ref = refOf(generator.ref);
    try {
      const resolved = await heads.resolve(generator.ref);
      if ('problem' in resolved) return resolved;
      ref.head = resolved.head;
      return { fingerprint: await generatorFingerprint(context, repo, resolved.head.commit, generator) };
    } catch (error) {
      const { problem, retryAfterSeconds } = gitProblem(repo, error);
      ref.retryAfterSeconds ??= retryAfterSeconds;
      return { problem };
    }
  }
  const results = new Map(
    await pMap(generators, async ([key, generator]) => [key, await read(generator)] as const, { concurrency: AT_ONCE }),
  );
  await pMap(stored, (item) => planSet(context, item, results, refOf), { concurrency: AT_ONCE });

  return [...refs].flatMap(([ref, { hints: own, head, retryAfterSeconds }]): Requeue[] => {
    const awaited = awaitedAmong(own, head);
    // The sweep tries again by itself. A delivery should not have to wait for it.
    const mayPass = retryAfterSeconds !== undefined && own.some(({ push }) => push);
    const again = hintAgainAt(repo, head?.name ?? ref, own, awaited);
    return awaited || mayPass ? [{ requeue: again, notBeforeSeconds: retryAfterSeconds }] : [];
  });
}

async function planSet(
  { store, outbox, report, clock, settings }: PlanContext,
  stored: Stored<SetRecord>,
  results: ReadonlyMap<string, GeneratorResult>,
  refOf: (ref: string) => RefOfSets,
): Promise<void> {
  const before = stored.value;
  const ref = before?.generators.map((generator) => refOf(generator.ref)).find(({ hints }) => hints.length > 0);
  if (!before || !ref) return;
  const chain = chainOf(ref.hints, ref.head);
  const change = (record: SetRecord | undefined): SetRecord | undefined => {
    const next = record && onGeneratorsRead(record, results, chain.delivery, clock.now());
    return isSameValue(next, record) ? record : next;
  };
  const after = (await store.sets.update(stored.id, change, stored)).value;
  if (!after) return;
  const subject = { delivery: chain.delivery, set: after.set, repo: after.repo };
  for (const [index, { problem }] of after.generators.entries()) {
    if (!problem || isSameValue(problem, before.generators[index]?.problem)) continue;
    await report({ event: 'set unserved', ...subject, cause: problem.message, fix: problem.fix });
  }
  if (!after.refresh || after.refresh.at === before.refresh?.at) return;
  await report({ event: 'set changed', ...subject, commit: ref.head?.commit });
  if (!settings.dryRun) await outbox.send([setMessageFor(after, chain)]);
}
