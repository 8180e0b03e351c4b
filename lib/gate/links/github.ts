// GitHub's links, in the order in which they build on each other.

import pMap from 'p-map';
import { NO_WEBHOOK } from '../../common/names.js';
import { digest } from '../../common/values.js';
import type { GitHubOptions } from '../../git/github/client.js';
import type { GitHubConnection } from '../../git/github/tokens.js';
import type { BaseContext } from '../context.js';
import { valuesOf } from '../table/collection.js';
import { lastDelivery } from '../webhook/deliveries.js';
import { proveDelivery } from './delivery.js';
import { failedWith, type SignedIn, signIn } from './github-access.js';
import { holds, PROOF_MS, type Proof } from './link.js';
import { provePermissions } from './permissions.js';
import { AT_ONCE, type OwnRepository, proveRepositories } from './repositories.js';
import { findHooks, proveAnswers } from './webhook.js';

/** How many repositories are tried. With a token each takes two posts, of which GitHub allows 80 a minute. */
const TRIED_BY_CHECK = 30;
/** Either makes about ten calls in all. */
const TRIED_BY_REPETITION = { app: 2, token: 1 };
/** For reading the webhooks' answers once the wait for a delivery is over. */
const AFTER_DELIVERY_MS = 8000;

export interface GitHubLinks {
  github: GitHubOptions & GitHubConnection;
  /** `NO_WEBHOOK` for the sweep alone. `serve` does not know its own. */
  webhookUrl?: string;
  /** For `pathgate check`: it tries more repositories, and has GitHub send a delivery. */
  redeliver?: boolean;
  /** Served repositories that the table may not know yet. */
  repos?: string[];
  /** What was broken last time. The repositories that it names are tried first, so that a fault stays in sight. */
  broken?: Proof[];
}

type Context = Pick<BaseContext, 'settings' | 'store' | 'clock' | 'deadline'>;

/** With one call, for the functions that only need to be let in. */
export async function proveGitHubAccess(
  { settings }: Pick<Context, 'settings'>,
  { github }: Pick<GitHubLinks, 'github'>,
): Promise<Proof[]> {
  return [(await signIn(settings, github)).proof];
}

export async function proveGitHub(context: Context, links: GitHubLinks): Promise<Proof[]> {
  const { settings } = context;
  const { github, redeliver } = links;
  const { proof, signedIn } = await signIn(settings, github);
  if (!signedIn) return [proof];
  // The public's few calls are kept for pushes.
  if (signedIn.isAnonymous && !redeliver) return [proof, ...(await provePermissions(settings, signedIn, []))];
  const served = await servedRepos(context, links);
  const most = redeliver ? TRIED_BY_CHECK : TRIED_BY_REPETITION[signedIn.app ? 'app' : 'token'];
  const tried = served.slice(0, most).sort();
  const { proofs, own } = await proveRepositories(github, signedIn, tried, served.length);
  const apart = (link: string, proving: Promise<Proof[]>): Promise<Proof[]> =>
    proving.catch((error: unknown) => [failedWith(link, error, 'run "pathgate check" again')]);
  const rest = await Promise.all([
    apart('permissions', provePermissions(settings, signedIn, own)),
    apart('webhook', proveWebhook(context, links, signedIn, own)),
  ]);
  // Repositories of one App or organisation can have the same fault.
  const all = [proof, ...proofs, ...rest.flat()];
  return [...new Map(all.map((one) => [`${one.link} ${one.message}`, one])).values()];
}

/** Those that were broken, and then the others in an order that differs each time. */
async function servedRepos({ store, clock }: Context, { repos = [], broken = [] }: GitHubLinks): Promise<string[]> {
  const [indexes, sets] = await Promise.all([store.indexes.all(), store.sets.all()]);
  const served = new Set([...repos, ...indexes.map(({ id }) => id), ...valuesOf(sets).map(({ repo }) => repo)]);
  const named = new Set(broken.flatMap(({ message }) => message.match(/[\w./-]+/g) ?? []));
  const now = clock.now();
  // An organisation's webhook is named by the owner alone.
  const rankOf = (repo: string): string =>
    `${named.has(repo) ? 0 : named.has(repo.split('/')[0] ?? '') ? 1 : 2}${digest([repo, now])}`;
  return [...served]
    .map((repo) => ({ repo, rank: rankOf(repo) }))
    .sort((a, b) => a.rank.localeCompare(b.rank))
    .map(({ repo }) => repo);
}

async function proveWebhook(
  context: Context,
  { webhookUrl, redeliver }: GitHubLinks,
  signedIn: SignedIn,
  own: OwnRepository[],
): Promise<Proof[]> {
  if (webhookUrl === NO_WEBHOOK)
    return [holds('webhook', 'there is none by your choice, so the sweep alone finds pushes')];
  const { settings, store, deadline = Date.now() + PROOF_MS } = context;
  const endpoint = { settings, url: webhookUrl, hasDelivery: (await lastDelivery(store)) !== undefined };
  const { hooks, faults } = await findHooks(endpoint, signedIn, own);
  // First, so that a webhook is judged by the answer that it gets now.
  const delivery = redeliver ? await proveDelivery(context, endpoint, hooks, deadline - AFTER_DELIVERY_MS) : [];
  const answers = await pMap(hooks, (hook) => proveAnswers(endpoint, hook), { concurrency: AT_ONCE });
  const troubles = [...faults, ...answers.filter(({ outcome }) => outcome !== 'ok')];
  const unsaid = delivery.filter(({ message }) => !troubles.some((trouble) => trouble.message === message));
  if (troubles[0]) return [...troubles, ...unsaid];
  return [
    ...(answers[1] ? [holds('webhook', `${answers.length} webhooks had their last delivery accepted`)] : answers),
    ...unsaid,
  ];
}
