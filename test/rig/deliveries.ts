import { createHmac, randomUUID } from 'node:crypto';
import type { Repository } from './repository.js';

export const WEBHOOK_SECRET = 'test-webhook-secret';
const ZEROS = '0'.repeat(40);
const MOST_COMMITS = 2048;
const MOST_FILES = 3000;
const PERSON = { name: 'Test', email: 'test@example.com' };

export interface Push {
  /** Left out for a new ref. */
  before?: string;
  /** By default what the ref names now; zeros, if it is gone. */
  after?: string;
  /** In full, or a branch's name. By default the default branch. */
  ref?: string;
  name?: string;
  serverUrl?: string;
}

export interface DeliveryOptions {
  /** Null sends no signature. */
  secret?: string | null;
  event?: string;
  id?: string;
  form?: boolean;
}

/** The payload that GitHub sends when a ref goes from `before` to `after`. */
export function pushPayload(repository: Repository, push: Push = {}) {
  const { before = ZEROS, name = 'acme/fleet', serverUrl = 'https://github.com' } = push;
  const given = push.ref ?? repository.defaultBranch;
  const ref = given.startsWith('refs/') ? given : `refs/heads/${given}`;
  const after = push.after ?? repository.readRef(ref) ?? ZEROS;
  const [created, deleted] = [before === ZEROS, after === ZEROS];
  const url = `${serverUrl}/${name}`;
  const [owner, shortName] = name.split('/');
  const known = created ? [`--exclude=${ref}`, '--glob=refs/heads/*'] : [before];
  const listsCommits = !deleted && ref.startsWith('refs/heads/');
  const commits = listsCommits ? log(repository, url, [after, '--not', ...known]).slice(0, MOST_COMMITS) : [];
  const newest = commits.find(({ id }) => id === after);
  return {
    ref,
    before,
    after,
    created,
    deleted,
    forced: !created && !deleted && repository.git(['rev-list', '-1', before, '--not', after]) !== '',
    base_ref: null,
    compare: `${url}/compare/${before.slice(0, 12)}...${after.slice(0, 12)}`,
    commits,
    head_commit: deleted ? null : (newest ?? log(repository, url, ['-1', after])[0]),
    repository: {
      id: 1,
      name: shortName,
      full_name: name,
      private: true,
      owner: { name: owner, login: owner },
      url,
      html_url: url,
      clone_url: `${url}.git`,
      ssh_url: `git@${new URL(serverUrl).hostname}:${name}.git`,
      default_branch: repository.defaultBranch,
      master_branch: repository.defaultBranch,
    },
    pusher: PERSON,
    sender: { id: 1, login: 'test', type: 'User' },
  };
}

/** Commits with their file lists, oldest first. A renamed file is one removed and one added. */
function log(repository: Repository, url: string, range: string[]) {
  const format = '--format=%x01%H%x00%T%x00%cI%x00%B';
  const flags = ['-z', '--reverse', '--name-status', '--no-renames', '--diff-merges=first-parent'];
  const records = repository.git(['log', format, ...flags, ...range]).split('\x01');
  return records.slice(1).map((record) => {
    const [id, tree, timestamp, message = '', ...rest] = record.split('\0');
    const changes = rest.slice(0, 2 * MOST_FILES);
    const files = (kinds: RegExp): string[] => changes.filter((_, at) => at % 2 && kinds.test(changes[at - 1] ?? ''));
    return {
      id,
      tree_id: tree,
      distinct: true,
      message: message.trimEnd(),
      timestamp,
      url: `${url}/commit/${id}`,
      author: PERSON,
      committer: PERSON,
      added: files(/A/),
      removed: files(/D/),
      modified: files(/[MT]/),
    };
  });
}

/** The headers and the body with which GitHub would send a payload. */
export function signedDelivery(payload: unknown, options: DeliveryOptions = {}) {
  const { secret = WEBHOOK_SECRET, event = 'push', id = randomUUID(), form = false } = options;
  const json = JSON.stringify(payload);
  const body = form ? new URLSearchParams({ payload: json }).toString() : json;
  const headers: Record<string, string> = {
    'content-type': form ? 'application/x-www-form-urlencoded' : 'application/json',
    'user-agent': 'GitHub-Hookshot/0000000',
    'x-github-event': event,
    'x-github-delivery': id,
  };
  if (secret !== null) {
    headers['x-hub-signature'] = `sha1=${createHmac('sha1', secret).update(body).digest('hex')}`;
    headers['x-hub-signature-256'] = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  }
  return { id, headers, body };
}

/** Signs a payload and posts it. Returns the delivery's id and the answer, whatever its status. */
export async function deliver(url: string, payload: unknown, options: DeliveryOptions = {}) {
  const { id, headers, body } = signedDelivery(payload, options);
  const response = await fetch(url, { method: 'POST', headers, body });
  return { id, status: response.status, body: await response.text() };
}
