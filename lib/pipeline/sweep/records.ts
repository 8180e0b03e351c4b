import pMap from 'p-map';
import { messageOf } from '../../core/errors.js';
import type { Holds } from '../../core/hold/holds.js';
import type { AppRecord } from '../../core/record/schema.js';
import type { Rollout } from '../../core/rollout/rollout.js';
import { clipped } from '../../core/util/clipped.js';
import type { RepositoryIndex } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import { forget, newPass, type Swept, takeIn } from './take-in.js';
import type { Tolerate } from './tolerate.js';

// Bringing the table's records in line with the cluster's Applications.

const AT_ONCE = 16;

/**
 * Without `rollouts` the cluster is not read, since an Application might then be let past its stages.
 * Whatever an error concerns keeps its record as it was.
 */
export async function sweepRecords(
  context: SweepContext,
  rollouts: Rollout[] | undefined,
  holds: Holds | undefined,
  tolerate: Tolerate,
): Promise<Swept> {
  const { cluster, settings } = context;
  const records = new Map((await context.store.records.all()).map((stored) => [stored.id, stored]));
  const pass = newPass(context, records, rollouts ?? [], holds);
  const { swept } = pass;
  if (!rollouts) return swept;

  const unlisted = new Map<string, unknown>();
  for (const namespace of settings.namespaces) {
    try {
      // Page by page, so that memory does not grow with the Applications' status.
      for await (const page of cluster.listApplications(namespace, settings.selector)) {
        await pMap(page, (raw) => takeIn(pass, raw).catch(tolerate), {
          concurrency: AT_ONCE,
        });
      }
    } catch (error) {
      unlisted.set(namespace, error);
    }
  }
  // With no namespace at all, it is the cluster that is away or closed to us.
  const hasListedAny = settings.namespaces.some((namespace) => !unlisted.has(namespace));
  for (const [namespace, error] of unlisted) {
    if (hasListedAny) swept.gaps.push({ namespace, cause: clipped(messageOf(error)) });
    else tolerate(error);
  }
  for (const found of pass.controllers) {
    if (found === settings.argocdNamespace) continue;
    const fields = { found, expected: settings.argocdNamespace, fix: 'set argocdNamespace, or --argocd-namespace' };
    await context.report({ event: 'other namespace', ...fields });
  }
  // Only a complete list shows that an Application is gone.
  const isListed = (record?: AppRecord): boolean =>
    record ? !unlisted.has(record.app.split('/')[0] ?? '') : unlisted.size === 0;
  const gone = [...records.values()].filter(({ id, value }) => !pass.present.has(id) && isListed(value));
  await pMap(gone, (stored) => forget(pass, stored).catch(tolerate), { concurrency: AT_ONCE });
  return swept;
}

/**
 * Apply enters what an ApplicationSet generates in the indexes, also while a sweep runs. This reads those records, so
 * that the sweep does not undo that. It gives the indexes, at the versions that the records now account for.
 */
export async function catchUp({ store }: SweepContext, { records }: Swept): Promise<Stored<RepositoryIndex>[]> {
  const indexes = await store.indexes.all();
  const ahead = indexes
    .flatMap(({ value }) => value?.apps ?? [])
    .filter(({ uid, seenAt }) => seenAt > (records.get(uid)?.value?.seenAt ?? 0));
  const read = await store.records.getMany([...new Set(ahead.map(({ uid }) => uid))]);
  for (const stored of read) if (stored.value) records.set(stored.id, stored);
  return indexes;
}
