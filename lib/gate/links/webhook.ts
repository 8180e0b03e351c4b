// The link `webhook`: GitHub has one for pathgate, it sends the right events, and pathgate took the last of them.

import pMap from 'p-map';
import { memoize } from '../../common/collections.js';
import { secretName } from '../../common/names.js';
import type { Settings } from '../../common/settings.js';
import { utc } from '../../common/time.js';
import { type Attempt, type Hook, hookOfApp, hooksOf, hooksPage } from '../../git/github/hooks.js';
import { githubNeeds } from '../../git/github/needs.js';
import type { App, SignedIn } from './github-access.js';
import { holds, type Proof } from './link.js';
import { AT_ONCE, type OwnRepository } from './repositories.js';

const link = 'webhook';
/** One delivery can fail by bad luck. So many in a row do not. */
const FAILURES_IN_A_ROW = 3;
/** The next delivery would get the same answer. GitHub follows no redirect. */
const REFUSALS = [301, 302, 307, 308, 401, 403, 404, 405];
/** How receive's answers start when it takes a delivery. */
const OUR_ANSWER = /^\{"message":"(?:queued|pong|ignored)/;

export interface Endpoint {
  settings: Settings;
  /** `serve` does not know its own. */
  url: string | undefined;
  /** Whether a delivery has ever been recorded, through whichever webhook. */
  hasDelivery: boolean;
}

const broken = (message: string, fix: string): Proof => ({ link, outcome: 'broken', message, fix });
const unknown = (message: string, fix: string): Proof => ({ link, outcome: 'unknown', message, fix });

function addressOf({ url }: Endpoint): string {
  return url ? `the URL ${url}` : 'the public URL of /webhook';
}

function secretOf({ url, settings }: Endpoint): string {
  if (!url) return 'the secret in GITHUB_WEBHOOK_SECRET';
  const id = secretName(settings.installation, 'webhook');
  return `the secret from "aws secretsmanager get-secret-value --secret-id ${id} --query SecretString --output text" (or your webhookSecret)`;
}

function settingsOf(endpoint: Endpoint): string {
  const { events } = githubNeeds(endpoint.settings);
  return `${addressOf(endpoint)}, ${secretOf(endpoint)}, and the events ${events.join(', ')}`;
}

/** Setup can change the URL and the secret of an App's webhook. No API turns it on, or changes its events. */
function orSetup({ url }: Endpoint, { ping }: Hook): string {
  const isOfApp = ping === undefined;
  return url && isOfApp ? '; "pathgate setup" does that for an App that it made' : '';
}

/** The rest of a URL may hold a secret. */
const hostOf = (url: string): string => (URL.canParse(url) ? new URL(url).host : 'no host');
const isSameUrl = (a: string, b: string): boolean => a.replace(/\/$/, '') === b.replace(/\/$/, '');

/** The webhooks that are meant for pathgate, and what is wrong where there is none or it is set wrongly. */
export async function findHooks(
  endpoint: Endpoint,
  { requests, app }: SignedIn,
  own: OwnRepository[],
): Promise<{ hooks: Hook[]; faults: Proof[] }> {
  const appHook = app && (await hookOfApp(requests, app));
  if (appHook && (endpoint.url ? isSameUrl(appHook.url, endpoint.url) : appHook.events.includes('push'))) {
    return { hooks: [appHook], faults: appEventFaults(endpoint, appHook, own) };
  }

  const listed = new Map<string, Promise<Hook[] | undefined>>();
  async function search(repository: OwnRepository): Promise<Hook | Proof> {
    const { repo, installation, isOfOrganisation } = repository;
    const places = [
      [repo, 'repository_hooks'],
      ...(isOfOrganisation ? [[repo.split('/')[0], 'organization_hooks']] : []),
    ];
    const seen: (Hook[] | undefined)[] = [];
    for (const [of = '', permission = ''] of places) {
      const list = (): Promise<Hook[] | undefined> =>
        hooksOf(repository.requests, endpoint.settings.githubServerUrl, of);
      seen.push(installation && !installation.permissions[permission] ? undefined : await memoize(listed, of, list));
      const ours = seen.flatMap((hooks = []) => hooks).filter(({ url }) => mayBeOurs(endpoint, url));
      const [first, second] = ours.filter(({ isActive }) => isActive);
      if (first && (endpoint.url || !second)) return first;
      if (second) return unknown(`several webhooks of ${of} end in /webhook`, `see the answers at ${first?.page}`);
    }
    const inactive = seen.flatMap((hooks = []) => hooks).find(({ url }) => mayBeOurs(endpoint, url));
    if (inactive) return broken(`${inactive.name} is not active`, `tick "Active" at ${inactive.page}`);
    return app ? noHookOfApp(endpoint, app, appHook, seen) : noHook(endpoint, repo, seen);
  }

  const found = await pMap(own, search, { concurrency: AT_ONCE });
  if (!found[0]) {
    const none = unknown(
      'no served repository is seen to be yours, so no webhook was looked for',
      'see its deliveries in GitHub',
    );
    return { hooks: [], faults: [app ? noHookOfApp(endpoint, app, appHook, [undefined]) : none] };
  }
  const hooks = [...new Set(found.filter((one) => 'page' in one))];
  const faults = found.filter((one) => 'outcome' in one);
  return { hooks, faults: [...faults, ...hooks.flatMap((hook) => eventFault(endpoint, hook, hook.page) ?? [])] };
}

/** Argo CD's own is /api/webhook. */
function mayBeOurs({ url: ours }: Endpoint, url: string): boolean {
  return ours ? isSameUrl(url, ours) : /(?<!\/api)\/webhook$/.test(url);
}

function lacked({ settings }: Endpoint, events: string[]): string {
  const { events: needed } = githubNeeds(settings);
  return events.includes('*') ? '' : needed.filter((event) => !events.includes(event)).join(' and ');
}

function eventFault(endpoint: Endpoint, { name, events }: Hook, where: string): Proof | undefined {
  const missing = lacked(endpoint, events);
  return missing ? broken(`${name} does not send ${missing} events`, `subscribe to them at ${where}`) : undefined;
}

function appEventFaults(endpoint: Endpoint, hook: Hook, own: OwnRepository[]): Proof[] {
  const unasked = eventFault(endpoint, hook, `${hook.page}/permissions`);
  if (unasked) return [unasked];
  return [...new Map(own.map((one) => [one.installation?.id, one])).values()].flatMap(({ repo, installation }) => {
    const missing = lacked(endpoint, installation?.events ?? []);
    const message = `the App's installation on ${repo} has not accepted ${missing} events`;
    return missing ? [broken(message, `accept them at ${installation?.html_url}`)] : [];
  });
}

/** In `seen`, undefined stands for webhooks that are hidden from the credentials. */
function noHookOfApp(endpoint: Endpoint, app: App, hook: Hook | undefined, seen: (Hook[] | undefined)[]): Proof {
  const message = !hook
    ? 'the App has no active webhook'
    : endpoint.url
      ? `the App's webhook goes to another URL, on ${hostOf(hook.url)}`
      : "the App's webhook does not send push events";
  const toSee = `give the App "Webhooks: read" at ${app.page}/permissions, so that pathgate can see it`;
  const isHidden = seen.includes(undefined);
  if (isHidden && endpoint.hasDelivery && !app.events.includes('push')) {
    return unknown(`${message}, and deliveries have come through one that it may not see`, toSee);
  }
  const cure = `at ${app.page}, make the webhook active, with ${settingsOf(endpoint)}${hook ? orSetup(endpoint, hook) : ''}`;
  return broken(
    message,
    isHidden ? `${cure}. If a repository's or an organisation's webhook serves pathgate, ${toSee}` : cure,
  );
}

function noHook(endpoint: Endpoint, repo: string, seen: (Hook[] | undefined)[]): Proof {
  const page = hooksPage(endpoint.settings.githubServerUrl, repo);
  const [ofRepository] = seen;
  if (!ofRepository) {
    const fix = `give the token "Webhooks: read", or see at ${page} that a delivery is answered 202`;
    return unknown(
      `the token may not see the webhooks of ${repo}, so one may be missing or have the wrong secret`,
      fix,
    );
  }
  const message = `the repository ${repo} has no webhook for pathgate`;
  const fix = `add one at ${page}, with ${settingsOf(endpoint)}`;
  // A proxy in front of `serve` can have any path.
  const mayHaveOne = seen.includes(undefined) || (!endpoint.url && seen.some((hooks) => hooks?.[0]));
  return mayHaveOne && endpoint.hasDelivery
    ? unknown(`${message} that the token can see, though deliveries have arrived`, `unless another serves it, ${fix}`)
    : broken(message, fix);
}

export const isAccepted = ({ status_code: code }: Attempt): boolean => code >= 200 && code < 300;

const isRefused = ({ status_code: code }: Attempt): boolean => REFUSALS.includes(code);

export function whyFailed(endpoint: Endpoint, hook: Hook, attempt: Attempt): Pick<Proof, 'message' | 'fix'> {
  const then = 'then run "pathgate check", which has it sent again';
  const said = `at ${utc(attempt.delivered_at)}, a ${attempt.event} from ${hook.name}`;
  if (attempt.status_code === 401) {
    const fix = `at ${hook.page}, enter ${secretOf(endpoint)}${orSetup(endpoint, hook)}; ${then}`;
    return { message: `${said} was answered 401: its secret is wrong`, fix };
  }
  const [log, reach] = endpoint.url
    ? [
        "the receive function's log",
        'if your organisation forbids public function URLs, set webhookEndpoint to api-gateway',
      ]
    : ["serve's log", `check that GitHub can reach ${hostOf(hook.url)}, and that it leads to /webhook`];
  const fix = `see the answer under Recent Deliveries at ${hook.page}, and ${log}; ${reach}; ${then}`;
  return { message: `${said} failed (${attempt.status})`, fix };
}

export async function proveAnswers(endpoint: Endpoint, hook: Hook): Promise<Proof> {
  const events = ['ping', ...githubNeeds(endpoint.settings).events];
  const recent = (await hook.attempts()).filter(({ event }) => events.includes(event)).slice(0, FAILURES_IN_A_ROW);
  const last = recent.find((attempt) => isAccepted(attempt) || isRefused(attempt)) ?? recent[0];
  const toTell = 'push to any branch, and run "pathgate check" again';
  if (!last) return unknown(`${hook.name} has sent nothing of late, so its secret is untried`, toTell);
  if (!isAccepted(last)) return { link, outcome: 'broken', ...whyFailed(endpoint, hook, last) };
  const { url = hook.url, response } = (await hook.exchange(last)) ?? {};
  if (!isSameUrl(url, hook.url)) return unknown(`${hook.name} has sent nothing to its present URL`, toTell);
  if (!endpoint.url && !OUR_ANSWER.test(response?.payload ?? '')) {
    const fix = `at ${hook.page}, enter ${addressOf(endpoint)}`;
    return unknown(`${hook.name} goes to ${hostOf(url)}, which does not answer as pathgate does`, fix);
  }
  return holds(link, `${hook.name} had its last ${last.event} accepted`);
}
