// What `explain` shows.

import {
  applicationsIn,
  appName,
  type ParsedApplication,
  parseApplication,
  selfHeals,
  splitName,
} from '../../argocd/application.js';
import { InputError, messageOf } from '../../common/errors.js';
import { editDistance } from '../../common/text.js';
import { metadataOf } from '../../common/values.js';
import type { ReadList } from '../../watch/inputs/fallback.js';
import { configOf, followed, isInScope, malformedProblem } from '../config.js';
import type { AppCache } from '../table/cache.js';
import { valuesOf } from '../table/collection.js';
import type { Decision } from '../table/decisions.js';
import { readListId, type Store } from '../table/store.js';
import { answerFor } from './answer.js';
import { type AppStatus, cachedStatus, liveStatus, unfollowedStatus } from './application.js';
import { type Notice, noticesOf, otherCluster, partialViewNotices } from './notices.js';
import type { Overview } from './overview.js';
import { argocdErrors, problemsOn, whyUnserved } from './problems.js';

export interface Explanation extends Omit<AppStatus, 'mode'> {
  mode?: AppStatus['mode'];
  /** Sentences that answer "why did this (not) deploy?". */
  answer: string[];
  ignore?: string[];
  /** For each of `sources`: with `auto`, what it is known to read. */
  reads?: (Omit<ReadList, 'v'> | null)[];
  notices: Notice[];
  /** Newest first. */
  decisions: Decision[];
}

/** `typed` is `name` or `namespace/name`. `limit` is how many decisions to give. */
export async function explain(given: Overview, typed: string, limit: number): Promise<Explanation> {
  const { store, settings, report, now } = given;
  const caches = valuesOf((await store?.caches.all()) ?? []);
  const cached = caches.filter(({ app }) => app === typed || app.endsWith(`/${typed}`));
  const namespaces = new Set([...settings.namespaces, settings.argocdNamespace]);
  const names = typed.includes('/') ? [typed] : [...namespaces].map((namespace) => `${namespace}/${typed}`);
  let overview = given;
  const raws = await Promise.all(names.map((name) => given.cluster?.getApplication(...splitName(name)))).catch(
    (error: unknown) => {
      if (!store) throw error;
      overview = { ...given, cluster: undefined, noCluster: messageOf(error) };
      return [];
    },
  );
  const found = raws.filter(Boolean).map(parseApplication);
  const candidates = [
    ...new Set([
      ...cached.map(({ app }) => app),
      ...found.map((one) => ('malformed' in one ? one.malformed.app : appName(one.application))),
    ]),
  ];
  if (candidates[1])
    throw new InputError(`Several Applications have that name. Give one of: ${candidates.sort().join(', ')}.`);

  const [parsed] = found;
  const app = parsed && 'application' in parsed ? parsed.application : undefined;
  // One that was deleted and made again has two caches until the sweep ends.
  const cache = cached.find(({ uid }) => uid === app?.metadata.uid) ?? cached.sort((a, b) => b.seenAt - a.seenAt)[0];
  const logs = await Promise.all(
    (candidates[0] ? candidates : names).map((name) => store?.decisionLog.recent(name, limit, now)),
  );
  const logged = logs.find((entries) => entries?.[0]) ?? [];
  const notices = [...noticesOf(overview, report?.unguarded), ...partialViewNotices(overview)];
  const live = cache && cache.uid !== app?.metadata.uid ? undefined : followed(app, settings);
  if (!live && (!cache || cache.uid === metadataOf(raws.find(Boolean)).uid)) {
    const name =
      candidates[0] ??
      logged[0]?.app ??
      report?.findings?.problems.flatMap(({ apps }) => apps).find((one) => names.includes(one));
    if (name === undefined) throw await noSuchApplication(overview, typed, caches);
    return { ...unfollowed(overview, name, parsed), notices, decisions: logged };
  }

  const status = live
    ? liveStatus(overview, live.app, live.config, cache).status
    : cachedStatus(overview, cache as AppCache);
  if (!live && overview.cluster) {
    notices.push(
      otherCluster(app ? `In the cluster, ${status.app} has another UID.` : `The cluster has no ${status.app}.`),
    );
  }
  const isProtected = status.mode === 'guard' && !report?.unguarded && !report?.dryRun && !(app && selfHeals(app));
  const latest = cache?.decision;
  const earlier = logged.filter(({ number, createdAt }) => number !== latest?.number || createdAt !== latest.createdAt);
  return {
    ...status,
    answer: answerFor(status, cache, isProtected, now),
    ignore: (cache ?? live?.config)?.ignore,
    reads: store && cache?.renderSpec && (await readsOf(store, cache)),
    notices,
    decisions: [...(latest ? [latest] : []), ...earlier].slice(0, limit),
  };
}

async function readsOf({ readLists }: Store, { uid, sources, heads }: AppCache): Promise<Explanation['reads']> {
  const served = [...sources.keys()].filter((index) => sources[index]);
  const lists = await readLists.getMany(served.map((index) => readListId(uid, index)));
  return served.map((index, at) => {
    const list = heads[index]?.reads === undefined ? undefined : lists[at]?.value;
    return list ? { groups: list.groups, count: list.count } : null;
  });
}

function unfollowed(
  overview: Overview,
  name: string,
  parsed: ParsedApplication | undefined,
): Omit<Explanation, 'notices' | 'decisions'> {
  const { cluster, controls, settings, report } = overview;
  const app = parsed && 'application' in parsed ? parsed.application : undefined;
  const gone = {
    code: 'not-served',
    message: cluster ? 'it is not in the cluster any more' : 'it has been deleted, switched off or deselected',
    fix: cluster ? 'create it again, or check your kubeconfig' : 'give this command a kubeconfig, and it says which',
  };
  const reported = cluster ? undefined : report?.findings?.problems.find(({ apps }) => apps.includes(name));
  const own = app && controls && isInScope(app, settings) ? problemsOn(app, configOf(app, settings), controls) : [];
  const problem = app
    ? (own[0] ?? whyUnserved(app, settings))
    : parsed && 'malformed' in parsed
      ? malformedProblem(parsed.malformed)
      : (reported ?? gone);
  const { mode: _, ...status } = unfollowedStatus(name, settings.defaultMode, [
    problem,
    ...(app ? argocdErrors(app) : []),
  ]);
  return {
    ...status,
    answer: [`No push moves it: ${problem.message}.`],
    live: app && { sync: app.status?.sync?.status, health: app.status?.health?.status },
  };
}

async function noSuchApplication(
  { name, store, cluster, settings, noCluster }: Overview,
  typed: string,
  caches: AppCache[],
): Promise<InputError> {
  const known = caches.map(({ app }) => app);
  if (cluster && !store) for await (const app of applicationsIn(cluster, settings.namespaces)) known.push(appName(app));
  const near = nearNames(typed, known);
  const inCluster = cluster ? 'the cluster has none.' : `the cluster was not read to say why: ${noCluster}`;
  const suggestion = near.length > 0 ? `\nDid you mean ${near.join(', ')}?` : '';
  return new InputError(`There is no Application "${typed}" in ${name}, and ${inCluster}${suggestion}`);
}

const MOST_SUGGESTIONS = 5;

/** The `namespace/name`s that a person who typed this may have meant, the nearest first. */
function nearNames(typed: string, apps: string[]): string[] {
  const nameOf = (app: string): string => app.slice(app.indexOf('/') + 1).toLowerCase();
  const wanted = nameOf(typed);
  const tolerated = Math.min(3, Math.max(1, Math.floor(wanted.length / 3)));
  const distanceTo = (name: string): number => {
    const edits = Math.abs(name.length - wanted.length) <= tolerated ? editDistance(wanted, name) : Infinity;
    if (edits <= tolerated) return edits;
    return name.includes(wanted) ? tolerated + 1 : Infinity;
  };
  return [...new Set(apps)]
    .sort()
    .map((app) => ({ app, distance: distanceTo(nameOf(app)) }))
    .filter(({ distance }) => distance < Infinity)
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MOST_SUGGESTIONS)
    .map(({ app }) => app);
}
