import pMap from 'p-map';
import { messageOf } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { isSameValue, metadataOf, objectName, textOf } from '../../common/values.js';
import { setWatchOf } from '../../watch/generators/watch.js';
import type { SweepContext } from '../context.js';
import type { SetGap, SweepReport } from '../sweeping/report.js';
import { valuesOf } from '../table/collection.js';
import { setId } from '../table/store.js';
import { onSetSeen, type SetRecord } from './record.js';

const AT_ONCE = 16;
/** As many as the sweep's report keeps. */
const GAPS_LOGGED = 20;

export interface SweptSets {
  records: SetRecord[];
  gaps: SetGap[];
}

/** Brings the table's ApplicationSets in line with the cluster's. A namespace that cannot be listed keeps its own. */
export async function sweepSets(
  { cluster, settings, store, report }: SweepContext,
  last: SweepReport | undefined,
  tolerate: (error: unknown) => undefined,
): Promise<SweptSets> {
  const stored = new Map((await store.sets.all()).map((item) => [item.id, item]));
  const present = new Set<string>();
  const gaps: SetGap[] = [];

  async function take(namespace: string, object: unknown): Promise<void> {
    const [set, uid] = [objectName(object), textOf(metadataOf(object).uid)];
    if (uid === undefined) return;
    const { byRepository, unwatched } = setWatchOf(object, settings.githubServerUrl);
    if (unwatched) gaps.push({ namespace, set, cause: unwatched });
    for (const repo of byRepository.keys()) present.add(setId({ repo, uid }));
    for (const [repo, generators] of byRepository) {
      const id = setId({ repo, uid });
      const known = stored.get(id) ?? { id, version: 0 };
      // If plan or a refresh writes first, the next sweep makes up any difference.
      const saved =
        !known.newer && (await store.sets.save(known, onSetSeen(known.value, { uid, set, repo }, generators)));
      if (saved) stored.set(id, saved);
    }
  }

  const unlisted = new Set<string>();
  for (const namespace of settings.namespaces) {
    try {
      for await (const page of cluster.listApplicationSets(namespace)) {
        await pMap(page, (object) => take(namespace, object).catch(tolerate), { concurrency: AT_ONCE });
      }
    } catch (error) {
      unlisted.add(namespace);
      gaps.unshift({ namespace, cause: clipped(messageOf(error)) });
    }
  }
  for (const item of stored.values()) {
    if (present.has(item.id) || unlisted.has(item.value?.set.split('/')[0] ?? '')) continue;
    if (await store.sets.remove(item).catch(tolerate)) stored.delete(item.id);
  }
  // A gap can last for good, so it is logged once, and `status` shows it from then on.
  for (const gap of gaps.slice(0, GAPS_LOGGED)) {
    if (last?.sets?.gaps.some((other) => isSameValue(other, gap))) continue;
    await report({ event: 'set unserved', set: gap.set ?? `${gap.namespace}/*`, cause: gap.cause });
  }
  return { records: valuesOf([...stored.values()]), gaps };
}
