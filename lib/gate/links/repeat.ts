// Storing the proofs, and repeating them, so that `status` and the alarm know of a broken link with nobody asking.

import type { Collection } from '../../common/ports.js';
import type { BaseContext, SweepContext } from '../context.js';
import { updateGuard } from '../guard/settings.js';
import type { Store } from '../table/store.js';
import { brokenBy, holds, isBroken, type Link, PROOF_MS, type Proof, shortened } from './link.js';
import { brokenLinks, isDue, isUnanswered, type LinkRecord, type LinkRecords, MOST_BROKEN } from './records.js';
import type { LinkRequest } from './requests.js';

type Context = Pick<BaseContext, 'store' | 'clock' | 'report'>;

export interface Asked extends LinkRequest {
  /** What was broken the last time. */
  before: Proof[];
  /** In epoch milliseconds. */
  deadline: number;
}

/** One function, or `serve`. */
export interface Prover {
  name: string;
  /** It never throws. */
  prove(asked: Asked): Promise<Proof[]>;
}

/** Each has a notice and an alarm of its own, which need no proof. */
const NOT_STORED = ['applications', 'schedule'];

/** The preview function's role may write only its own partition, so it cannot speak for another. */
function recordsFor(store: Store, name: string): Collection<LinkRecord> {
  return name === 'preview' ? store.previewLinks : store.links;
}

async function readRecords(store: Store): Promise<LinkRecords> {
  const [others, preview] = await Promise.all([store.links.all(), store.previewLinks.get('preview')]);
  return new Map([...others, preview].flatMap(({ id, value }) => (value ? [[id, value]] : [])));
}

export async function storedBrokenLinks(store: Store, now: number): Promise<Link[]> {
  return brokenLinks(await readRecords(store), now);
}

/** Logs each link that has broken or been mended. The read and the write are the proof of the table. */
export async function proveAndStore(context: Context, prover: Prover, request: LinkRequest): Promise<Proof[]> {
  const { store, clock, report } = context;
  const [at, deadline] = [clock.now(), Date.now() + PROOF_MS];
  const records = recordsFor(store, prover.name);
  const reading = records.get(prover.name);
  const before = (await reading.catch(() => undefined))?.value?.broken ?? [];
  const proofs = await prover.prove({ ...request, before, deadline });
  const broken = proofs.filter((proof) => isBroken(proof) && !NOT_STORED.includes(proof.link)).map(shortened);
  // Slow proofs must not undo what later ones found. A record from the future would never be replaced.
  const renewed = (record: LinkRecord | undefined): LinkRecord =>
    record && record.at > at && record.at <= clock.now()
      ? record
      : { ...record, v: 1, at, broken: broken.slice(0, MOST_BROKEN) };
  const table = await reading
    .then(() => records.update(prover.name, renewed))
    .then(
      () => holds('table', 'it is read and written'),
      (error: unknown) => brokenBy('table', error),
    );

  for (const { link, message: cause, fix } of [...broken, table].filter(isBroken)) {
    const isKnown = before.some((old) => old.link === link && old.message === cause);
    if (!isKnown) await report({ event: 'link broken', link, cause, fix });
  }
  for (const link of new Set(before.map((old) => old.link))) {
    if (!broken.some((one) => one.link === link)) await report({ event: 'link mended', link });
  }
  return [table, ...proofs];
}

export interface Schedule {
  /** Older proofs are due: at first, those from before this process. */
  notBefore: number;
  webhookUrl?: string;
  /** For each other function, how a request gets into its queue. */
  others?: Record<string, (request: LinkRequest) => Promise<void>>;
}

/** With each sweep: proves or asks for what is due, and gives the alarm the number of broken links. It never throws. */
export async function repeatProofs(context: SweepContext, own: Prover, schedule: Schedule): Promise<number> {
  const { report } = context;
  const count = await askAndCount(context, own, schedule).catch(async (error: unknown) => {
    const { link, message: cause } = brokenBy('table', error);
    await report({ event: 'link broken', link, cause });
    return 1;
  });
  await report({ event: 'sweep measured', gauges: { LinksBroken: count } });
  return count;
}

async function askAndCount(
  context: SweepContext,
  own: Prover,
  { notBefore, webhookUrl, others }: Schedule,
): Promise<number> {
  const { store, clock } = context;
  const now = clock.now();
  const records = await readRecords(store);
  const request: LinkRequest = { v: 1, kind: 'prove', webhookUrl };
  const asked: Record<string, number> = {};
  const asking = Object.entries(others ?? {}).map(([name, ask]) => {
    const [record, askedAt] = [records.get(name), records.get(own.name)?.asked?.[name]];
    const isWaiting = isUnanswered(record, askedAt);
    const isWanted = isWaiting || isDue(record, notBefore, now);
    asked[name] = isWanted && !isWaiting ? now : (askedAt ?? 0);
    // A request that cannot be sent stays unanswered, and the sweep's own proofs say why.
    return isWanted && ask(request).catch(() => undefined);
  });
  const isOwnDue = isDue(records.get(own.name), notBefore, now);
  await Promise.all([...asking, isOwnDue && proveAndStore(context, own, request)]);

  if (others) {
    const stored = await store.links.get(own.name);
    await store.links.save(stored, { v: 1, at: 0, broken: [], ...stored.value, asked });
  }
  return (await copyToGuard(context)).length;
}

/** So that `status` needs only a kubeconfig. If the cluster refuses, the proofs say so. */
export async function copyToGuard(context: SweepContext): Promise<Link[]> {
  const links = await storedBrokenLinks(context.store, context.clock.now());
  if (!context.settings.dryRun) {
    await updateGuard(context, (spec) => ({ ...spec, brokenLinks: links[0] ? links : undefined })).catch(
      () => undefined,
    );
  }
  return links;
}
