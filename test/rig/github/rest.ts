import type { Repository } from '../repository.js';
import type { Grant } from './access.js';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './http.js';
import type { ObjectStore } from './objects.js';

export interface TreeLimits {
  entries: number;
  bytes: number;
}

export interface CommitStatus {
  repository: string;
  sha: string;
  state: string;
  context: string;
  description?: string;
  target_url?: string;
}

/** One repository, as the REST API sees it. */
export interface Hosted {
  name: string;
  htmlUrl: string;
  apiUrl: string;
  isPrivate: boolean;
  repository: Repository;
  objects: ObjectStore;
  treeLimits: TreeLimits;
  statuses: CommitStatus[];
  /** What the API says that a full ref names, which may be out of date. */
  readRef(name: string): string | undefined;
}

type Route = (hosted: Hosted, rest: string, request: GitHubRequest) => Promise<Answer>;

const ROUTES: Record<string, Route> = {
  'GET git/ref': getRef,
  'GET git/matching-refs': getMatchingRefs,
  'GET git/commits': getCommit,
  'GET git/tags': getTag,
  'GET git/trees': getTree,
  'GET git/blobs': getBlob,
  'POST statuses': postStatus,
};

/** `path` is what follows `/repos/owner/name`. */
export async function answerRest(hosted: Hosted, path: string, request: GitHubRequest, grant?: Grant): Promise<Answer> {
  if (path === '' && request.method === 'GET') return getRepository(hosted, grant);
  // No test opens a pull request through the API, so this is a request that lacks the branches.
  if (path === '/pulls' && request.method === 'POST') return refusal(422, 'Invalid request.');
  const [, resource, rest = ''] = /^\/(git\/[a-z-]+|statuses)(?:\/(.*))?$/s.exec(decodeURIComponent(path)) ?? [];
  const route = ROUTES[`${request.method} ${resource}`];
  if (!route) return NOT_FOUND;
  const { repository } = hosted;
  const empty = !repository.readRef(`refs/heads/${repository.defaultBranch}`) && repository.refs().length === 0;
  return empty ? refusal(409, 'Git Repository is empty.') : route(hosted, rest, request);
}

const ok = (body: unknown): Answer => ({ status: 200, body });
const link = (hosted: Hosted, type: string, sha = '') => ({ sha, url: `${hosted.apiUrl}/git/${type}s/${sha}` });

function getRepository({ name, htmlUrl, apiUrl, isPrivate, repository }: Hosted, grant?: Grant): Answer {
  // These are the rights of the token's user, whatever the token's own are. An App has none.
  const isMember = grant?.covers(name) === true && !grant.token.startsWith('ghs_');
  const [owner, shortName] = name.split('/');
  return ok({
    name: shortName,
    full_name: name,
    owner: { login: owner, type: 'Organization' },
    url: apiUrl,
    html_url: htmlUrl,
    clone_url: `${htmlUrl}.git`,
    default_branch: repository.defaultBranch,
    private: isPrivate,
    ...(grant && { permissions: { admin: isMember, push: isMember, pull: true } }),
  });
}

async function describeRef(hosted: Hosted, ref: string): Promise<object | undefined> {
  const sha = hosted.readRef(ref);
  const object = sha && (await hosted.objects.describe(sha));
  if (!object) return undefined;
  return { ref, url: `${hosted.apiUrl}/git/${ref}`, object: { type: object.type, ...link(hosted, object.type, sha) } };
}

async function getRef(hosted: Hosted, name: string): Promise<Answer> {
  const ref = await describeRef(hosted, `refs/${name}`);
  return ref ? ok(ref) : NOT_FOUND;
}

async function getMatchingRefs(hosted: Hosted, prefix: string): Promise<Answer> {
  const names = hosted.repository.refs().filter((name) => name.startsWith(`refs/${prefix}`));
  return ok((await Promise.all(names.map((name) => describeRef(hosted, name)))).filter(Boolean));
}

async function readObject(hosted: Hosted, type: string, sha: string): Promise<Buffer | undefined> {
  const object = /^[0-9a-f]{40}$/i.test(sha) ? await hosted.objects.read(sha) : undefined;
  return object?.type === type ? object.content : undefined;
}

/** Commits and tags are both header lines, a blank line and a message. */
function parseHeaded(content: Buffer) {
  const [header = '', message = ''] = content.toString().split(/\n\n(.*)/s);
  const fields = (key: string): string[] =>
    header.split('\n').flatMap((line) => (line.startsWith(`${key} `) ? [line.slice(key.length + 1)] : []));
  function person(key: string): object {
    const [, name, email, seconds = 0] = /^(.*) <(.*)> (\d+)/.exec(fields(key)[0] ?? '') ?? [];
    return { name, email, date: new Date(Number(seconds) * 1000).toISOString().replace('.000', '') };
  }
  return { fields, person, message: message.trimEnd() };
}

async function getCommit(hosted: Hosted, sha: string): Promise<Answer> {
  const content = await readObject(hosted, 'commit', sha);
  if (!content) return NOT_FOUND;
  const { fields, person, message } = parseHeaded(content);
  return ok({
    ...link(hosted, 'commit', sha),
    html_url: `${hosted.htmlUrl}/commit/${sha}`,
    author: person('author'),
    committer: person('committer'),
    message,
    tree: link(hosted, 'tree', fields('tree')[0]),
    parents: fields('parent').map((parent) => link(hosted, 'commit', parent)),
  });
}

async function getTag(hosted: Hosted, sha: string): Promise<Answer> {
  const content = await readObject(hosted, 'tag', sha);
  if (!content) return NOT_FOUND;
  const { fields, person, message } = parseHeaded(content);
  const [type = 'commit'] = fields('type');
  const object = { type, ...link(hosted, type, fields('object')[0]) };
  return ok({ ...link(hosted, 'tag', sha), tag: fields('tag')[0], tagger: person('tagger'), message, object });
}

async function getBlob(hosted: Hosted, sha: string): Promise<Answer> {
  const blob = await readObject(hosted, 'blob', sha);
  if (!blob) return NOT_FOUND;
  const content = blob.toString('base64').replace(/.{1,60}/g, '$&\n');
  return ok({ ...link(hosted, 'blob', sha), size: blob.length, encoding: 'base64', content });
}

async function getTree(hosted: Hosted, revision: string, request: GitHubRequest): Promise<Answer> {
  const { objects, treeLimits } = hosted;
  const asked = await objects.describe(revision);
  const root = asked && (await objects.describe(`${asked.sha}^{tree}`));
  if (!asked || !root) return NOT_FOUND;
  const recursive = request.query.has('recursive');
  const listed: string[] = [];
  let bytes = 0;

  async function listWhole(tree: string, prefix: string): Promise<boolean> {
    for (const { name, mode, type, sha, size } of await objects.tree(tree)) {
      const url = type === 'commit' ? undefined : link(hosted, type, sha).url;
      const entry = JSON.stringify({ path: prefix + name, mode, type, sha, size, url });
      bytes += Buffer.byteLength(entry) + 1;
      if (recursive && (listed.length >= treeLimits.entries || bytes > treeLimits.bytes)) return false;
      listed.push(entry);
      if (recursive && type === 'tree' && !(await listWhole(sha, `${prefix}${name}/`))) return false;
    }
    return true;
  }

  const truncated = !(await listWhole(root.sha, ''));
  const { sha, url } = link(hosted, 'tree', asked.sha);
  return ok(`{"sha":"${sha}","url":"${url}","tree":[${listed.join(',')}],"truncated":${truncated}}`);
}

async function postStatus(hosted: Hosted, sha: string, request: GitHubRequest): Promise<Answer> {
  if (!(await readObject(hosted, 'commit', sha))) return refusal(422, `No commit found for SHA: ${sha}`);
  const status: CommitStatus = { context: 'default', ...JSON.parse(`${request.body}`), repository: hosted.name, sha };
  const valid = ['error', 'failure', 'pending', 'success'].includes(status.state);
  if (!valid || [...(status.description ?? '')].length > 140) return refusal(422, 'Validation Failed');
  return { status: 201, body: { id: hosted.statuses.push(status), ...status } };
}
