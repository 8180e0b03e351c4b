// What `explain` shows.

import {
  type Application,
  applicationsIn,
  appName,
  asApplication,
  parseApplication,
  selfHeals,
  splitName,
} from '../../argocd/application.js';
import { InputError, type Problem } from '../../common/errors.js';
import { editDistance } from '../../common/text.js';
import { metadataOf } from '../../common/values.js';
import type { ReadList } from '../../watch/inputs/fallback.js';
import { type AppConfig, configOf, followed, isInScope, malformedProblem } from '../config.js';
import type { AppCache } from '../table/cache.js';
import { valuesOf } from '../table/collection.js';
import type { Decision } from '../table/decisions.js';
import { readListId, type Store } from '../table/store.js';
import { answerFor, type DriftTerms } from './answer.js';
import { type AppStatus, cachedStatus, liveOf, liveStatuses, unfollowedStatus } from './application.js';
import { isConnected } from './connection.js';
import { reportedProblems } from './knowledge.js';
import { type Notice, noticesOf, oldDriftOf, otherCluster, partialViewNotices } from './notices.js';
import { type Overview, withOrWithoutCluster } from './overview.js';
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

type Story = Omit<Explanation, 'notices' | 'decisions'>;

/** The Application that was asked for. One that is gone has only a name. */
interface Subject {
  name: string;
  /** As the cluster has it. */
  raw?: unknown;
  cache?: AppCache;
}

/** `typed` is `name` or `namespace/name`. `limit` is how many decisions to give. */
export function explain(given: Overview, typed: string, limit: number): Promise<Explanation> {
  return withOrWithoutCluster(given, async (overview) => {
    const subject = await find(overview, typed);
    const { name, raw, cache } = subject;
    const { report, now } = overview;
    const driftedAt = cache ? cache.driftedAt : report?.findings?.oldDrift?.apps.find(({ app }) => app === name)?.since;
    const notices = [
      ...noticesOf(overview, report?.unguarded),
      ...oldDriftOf(name, driftedAt, now),
      ...partialViewNotices(overview),
    ];
    if (overview.cluster && isOnlyInTable(subject)) {
      notices.push(otherCluster(raw ? `In the cluster, ${name} has another UID.` : `The cluster has no ${name}.`));
    }
    const latest = cache?.decision;
    const logged = (await overview.store?.decisionLog.recent(name, limit, now)) ?? [];
    const earlier = logged.filter((one) => one.number !== latest?.number || one.createdAt !== latest.createdAt);
    const decisions = [...(latest ? [latest] : []), ...earlier].slice(0, limit);
    return { ...(await storyOf(overview, subject)), notices, decisions };
  });
}

async function find(overview: Overview, typed: string): Promise<Subject> {
  const { cluster, store, settings, report, now } = overview;
  const caches = valuesOf((await store?.caches.all()) ?? []);
  const namespaces = [...new Set([...settings.namespaces, settings.argocdNamespace])];
  const names = new Set([
    ...(typed.includes('/') ? [typed] : namespaces.map((namespace) => `${namespace}/${typed}`)),
    ...caches.map(({ app }) => app).filter((app) => app.endsWith(`/${typed}`)),
  ]);
  const subjects = await Promise.all(
    [...names].sort().map(async (name): Promise<Subject> => {
      const raw = await cluster?.getApplication(...splitName(name));
      // One that was deleted and made again has two caches until the sweep ends.
      const own = caches.filter(({ app }) => app === name).sort((a, b) => b.seenAt - a.seenAt);
      return { name, raw, cache: own.find(({ uid }) => uid === metadataOf(raw).uid) ?? own[0] };
    }),
  );

  const present = subjects.filter(({ raw, cache }) => raw ?? cache);
  if (present[1]) {
    throw new InputError(
      `Several Applications have that name. Give one of: ${present.map(({ name }) => name).join(', ')}.`,
    );
  }
  if (present[0]) return present[0];
  for (const { name } of subjects) {
    if (reportedProblems(report, name)[0] ?? (await store?.decisionLog.recent(name, 1, now))?.[0]) return { name };
  }
  throw await noSuchApplication(overview, typed, caches);
}

function isOnlyInTable(subject: Subject): subject is Subject & { cache: AppCache } {
  return subject.cache !== undefined && subject.cache.uid !== metadataOf(subject.raw).uid;
}

function storyOf(overview: Overview, subject: Subject): Promise<Story> | Story {
  if (isOnlyInTable(subject)) return followedStory(overview, cachedStatus(overview, subject.cache), subject.cache);
  const { controls, settings } = overview;
  const live = followed(subject.raw, settings);
  if (!live || !controls) return unfollowedStory(overview, subject);
  const { status } = liveStatuses(overview, controls)(live.app, live.config, subject.cache);
  return followedStory(overview, status, subject.cache, live);
}

async function followedStory(
  overview: Overview,
  status: AppStatus,
  cache: AppCache | undefined,
  live?: { app: Application; config: AppConfig },
): Promise<Story> {
  const { store, report, now } = overview;
  const isGuarded = status.mode === 'guard' && !report?.unguarded && !report?.dryRun && !(live && selfHeals(live.app));
  const terms: DriftTerms = { isGuarded, isConnected: isConnected(overview), onDrift: live?.config.onDrift };
  return {
    ...status,
    answer: answerFor(status, cache, terms, now),
    ignore: (live?.config ?? cache)?.ignore,
    reads: store && cache?.renderSpec && (await readsOf(store, cache)),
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

function unfollowedStory(overview: Overview, subject: Subject): Story {
  const app = asApplication(subject.raw);
  const problem = whyUnfollowed(overview, subject);
  const problems = [problem, ...(app ? argocdErrors(app) : [])];
  const { mode, ...status } = unfollowedStatus(subject.name, overview.settings.defaultMode, problems);
  return { ...status, answer: [`No push moves it: ${problem.message}.`], live: app && liveOf(app) };
}

function whyUnfollowed({ controls, settings, report }: Overview, { name, raw }: Subject): Problem {
  if (!controls) {
    const message = 'it has been deleted, switched off or deselected';
    const fix = 'give this command a kubeconfig, and it says which';
    return reportedProblems(report, name)[0] ?? { code: 'not-served', message, fix };
  }
  if (!raw) {
    const fix = 'create it again, or check your kubeconfig';
    return { code: 'not-served', message: 'it is not in the cluster any more', fix };
  }
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) return malformedProblem(parsed.malformed);
  const app = parsed.application;
  const [own] = isInScope(app, settings) ? problemsOn(app, configOf(app, settings), controls) : [];
  return own ?? whyUnserved(app, settings);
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
