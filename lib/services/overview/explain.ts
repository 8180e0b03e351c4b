import { type Application, appName, asApplication } from '../../core/argocd/application.js';
import { configOf } from '../../core/config/config.js';
import { InputError } from '../../core/errors.js';
import type { ReadList } from '../../core/inputs/read-list.js';
import type { Cluster } from '../../core/ports.js';
import { type LogEntry, logEntry } from '../../core/record/decision-log.js';
import type { AppRecord } from '../../core/record/schema.js';
import { answerFor } from '../../core/status/answer.js';
import type { AppStatus } from '../../core/status/app-status.js';
import { argocdErrors } from '../../core/status/argocd-errors.js';
import { nearNames } from '../../core/status/near-names.js';
import { whyUnserved } from '../../core/status/unserved.js';
import { type AppCache, openDecision } from '../../gate/cache.js';
import { guardedAnswer } from '../../gate/status.js';
import { readListId, type Store } from '../../pipeline/store/store.js';
import { readGuarded, settingsOf } from './guarded.js';
import { readLiveHolds } from './holds.js';
import { readCluster, type Unread } from './live-applications.js';
import { guardNotice, type Notice, otherCluster } from './notices.js';
import { type Overview, readOverview } from './overview.js';
import { ownerCheck } from './owners.js';

export interface Explanation extends Omit<AppStatus, 'mode'> {
  mode?: AppStatus['mode'];
  /** Sentences that answer "why did this (not) deploy?". */
  answer: string[];
  ignore?: string[];
  /** For each of `sources`: with `auto`, what it is known to read. */
  reads?: (Omit<ReadList, 'v'> | null)[];
  notices: Notice[];
  /** Newest first. */
  decisions: LogEntry[];
}

export interface Inquiry {
  store: Store;
  /** As people call it. */
  installation: string;
  openCluster(): Cluster;
  /** How many decisions to give. */
  limit: number;
  now: number;
}

/** `typed` is `name` or `namespace/name`. */
export async function explain(inquiry: Inquiry, typed: string): Promise<Explanation> {
  const overview = await readOverview(inquiry.store, inquiry.now);
  const { unguarded } = overview.heartbeat ?? {};
  if (unguarded) overview.notices.unshift(guardNotice(unguarded));
  const found = findRecord(typed, [...overview.records, ...overview.caches]);
  if (!found) return explainUnserved(inquiry, overview, typed);
  return 'target' in found ? explainServed(inquiry, overview, found) : explainGuarded(inquiry, overview, found);
}

function findRecord<T extends AppRecord | AppCache>(typed: string, records: T[]): T | undefined {
  const found = records.filter(({ app }) => app === typed || app.endsWith(`/${typed}`));
  const names = [...new Set(found.map(({ app }) => app))].sort();
  if (names.length > 1) throw new InputError(`Several Applications have that name. Give one of: ${names.join(', ')}.`);
  // One that was deleted and made again has two records until the sweep ends.
  return found.sort((a, b) => b.seenAt - a.seenAt)[0];
}

async function explainServed(inquiry: Inquiry, overview: Overview, record: AppRecord): Promise<Explanation> {
  const { store, limit, now } = inquiry;
  const { app: found, unread } = await readFirst(inquiry, [record.app]);
  const app = found?.metadata.uid === record.uid ? found : undefined;
  const finding = found ? `In the cluster, ${record.app} has another UID.` : `The cluster has no ${record.app}.`;
  const notice = unread ?? (app || record.refusal ? undefined : otherCluster(finding));
  const { target } = record;
  const logged = await store.decisionLog.recent(record.app, limit, now);
  const earlier = logged.filter(({ number, createdAt }) => number !== target.number || createdAt !== target.createdAt);
  const owners = ownerCheck(inquiry.openCluster);
  const live = app && (await readLiveHolds(overview, inquiry.openCluster()));
  const appStatus = overview.appStatus(record, app, app && (await owners.hiddenEdits(app, record.mode)), live?.holds);
  return {
    ...appStatus,
    answer: answerFor(appStatus, record, now),
    ignore: record.ignore,
    reads: record.recipe && (await readsOf(store, record)),
    notices: [...overview.notices, ...(notice ? [notice] : []), ...owners.notices(), ...(live?.notices ?? [])],
    decisions: [logEntry(record), ...earlier].slice(0, limit),
  };
}

async function explainGuarded(inquiry: Inquiry, overview: Overview, cache: AppCache): Promise<Explanation> {
  const { store, limit, now } = inquiry;
  const { app: found, unread } = await readFirst(inquiry, [cache.app]);
  const app = found?.metadata.uid === cache.uid ? found : undefined;
  const finding = found ? `In the cluster, ${cache.app} has another UID.` : `The cluster has no ${cache.app}.`;
  const cluster = app && inquiry.openCluster();
  const live = cluster && (await readLiveHolds(overview, cluster));
  const guarded = await readGuarded(overview, now, cluster, live?.holds);
  const appStatus = guarded.appStatus(cache, app);
  const { heartbeat } = overview;
  const isProtected = !heartbeat?.unguarded && !heartbeat?.dryRun && !app?.spec.syncPolicy?.automated?.selfHeal;
  const logged = await store.decisionLog.recent(cache.app, limit, now);
  const open = openDecision(cache);
  return {
    ...appStatus,
    answer: guardedAnswer(appStatus, cache, isProtected, now),
    ignore: cache.ignore,
    reads: cache.recipe && (await readsOf(store, { ...cache, positions: cache.heads })),
    notices: [
      ...overview.notices,
      ...guarded.notices,
      ...(app ? (live?.notices ?? []) : [unread ?? otherCluster(finding)]),
    ],
    decisions: [...(open ? [open] : []), ...logged].slice(0, limit),
  };
}

type Reading = Pick<AppRecord, 'uid' | 'sources'> & { positions: ({ reads?: string } | null)[] };

async function readsOf({ readLists }: Store, { uid, sources, positions }: Reading): Promise<Explanation['reads']> {
  const gated = [...sources.keys()].filter((index) => sources[index]);
  const lists = await readLists.getMany(gated.map((index) => readListId(uid, index)));
  return gated.map((index, at) => {
    const list = positions[index]?.reads === undefined ? undefined : lists[at]?.value;
    return list ? { groups: list.groups, count: list.count } : null;
  });
}

async function explainUnserved(inquiry: Inquiry, overview: Overview, typed: string): Promise<Explanation> {
  const { store, installation, limit, now } = inquiry;
  const settings = settingsOf(overview.heartbeat);
  const namespaces = new Set([...settings.namespaces, settings.argocdNamespace]);
  const names = typed.includes('/') ? [typed] : [...namespaces].map((namespace) => `${namespace}/${typed}`);
  const { app, unread } = await readFirst(inquiry, names);
  const logs = await Promise.all(
    (app ? [appName(app)] : names).map((name) => store.decisionLog.recent(name, limit, now)),
  );
  const decisions = logs.find((entries) => entries.length > 0) ?? [];
  const name = app ? appName(app) : decisions[0]?.app;
  if (name === undefined) {
    const near = nearNames(
      typed,
      [...overview.records, ...overview.caches].map((known) => known.app),
    );
    const cluster = unread
      ? `, and the cluster was not read to say why: ${unread.cause}`
      : ', and the cluster has none.';
    const suggestion = near.length > 0 ? `\nDid you mean ${near.join(', ')}?` : '';
    throw new InputError(`There is no Application "${typed}" in ${installation}${cluster}${suggestion}`);
  }
  const gone = {
    code: 'not-served',
    message: unread ? 'it has been deleted, switched off or deselected' : 'it is not in the cluster any more',
    fix: unread ? 'give this command a kubeconfig, and it says which' : 'create it again, or check your kubeconfig',
  };
  const problem = app ? whyUnserved(app, settings) : gone;
  const owners = ownerCheck(inquiry.openCluster);
  const others = app ? [...argocdErrors(app), ...(await owners.hiddenEdits(app, configOf(app, settings).mode))] : [];
  return {
    app: name,
    state: 'not served',
    reason: problem.message,
    answer: [`No push moves it: ${problem.message}.`],
    live: app && { sync: app.status?.sync?.status, health: app.status?.health?.status },
    sources: [],
    problems: [problem, ...others],
    notices: [...overview.notices, ...(unread ? [unread] : []), ...owners.notices()],
    decisions,
  };
}

async function readFirst({ openCluster }: Inquiry, names: string[]): Promise<{ app?: Application; unread?: Unread }> {
  let app: Application | undefined;
  const unread = await readCluster(openCluster, async (cluster) => {
    for (const [namespace = '', name = ''] of names.map((text) => text.split('/'))) {
      app ??= asApplication(await cluster.getApplication(namespace, name));
    }
  });
  return { app, unread };
}
