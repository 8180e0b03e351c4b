import type { GitHub } from '../github.js';
import type { Repository } from '../repository.js';
import { type Answer, type GitHubRequest, NOT_FOUND, refusal } from './http.js';

interface Pull {
  branch: string;
  base: string;
  state: 'open' | 'closed';
  fork?: boolean;
  /** What the API shows as its head, if that is behind. */
  staleHead?: string;
}

const LONGEST_COMMENT = 65_536;
const isApp = (token = ''): boolean => token.startsWith('ghs_');
const userOf = (token?: string) =>
  isApp(token) ? { login: 'gate[bot]', type: 'Bot' } : { login: 'gate', type: 'User' };
/** The App of a token that a test has made up. */
export const APP = { id: 42, client_id: 'Iv23gate' };

/** Adds one repository's pull requests and their comments to the stand-in, as GitHub's OpenAPI description has them. */
export function addPullRequests(github: GitHub, name: string, repository: Repository) {
  const pulls: Pull[] = [];
  const comments: { id: number; number: number; body: string; user: object }[] = [];
  const repo = { id: 1, full_name: name, private: true, default_branch: repository.defaultBranch };
  let lastId = 4_000_000_000;

  function describe(number: number) {
    const { branch, base, state, fork, staleHead } = pulls[number - 1] as Pull;
    const head = { ref: branch, sha: staleHead ?? repository.head(branch), repo: fork ? { ...repo, id: 2 } : repo };
    return { number, state, head, base: { ref: base, sha: repository.head(base), repo } };
  }

  /** Only the first page has the changed files. */
  function compare(base: string, head: string, page: number): Answer {
    const sha = repository.mergeBase(base, head);
    const changed = page === 1 ? repository.git(['diff', '--name-only', sha, head]).split('\n') : undefined;
    return { status: 200, body: { merge_base_commit: { sha }, files: changed?.map((filename) => ({ filename })) } };
  }

  function appOf(token = '') {
    const app = github.apps.find(({ issued }) => issued.has(token));
    return app ? { id: app.id, client_id: app.clientId } : APP;
  }

  function write(comment, request: GitHubRequest, status: number): Answer {
    const { body } = JSON.parse(`${request.body}`);
    if (!body || [...body].length > LONGEST_COMMENT) return refusal(422, 'Validation Failed');
    if (!comments.includes(comment)) comments.push(comment);
    return { status, body: Object.assign(comment, { body: body.trim() }) };
  }

  function answer(request: GitHubRequest): Answer | undefined {
    const { method, path, query, token } = request;
    if (path === '/user')
      return isApp(token)
        ? refusal(403, 'Resource not accessible by integration')
        : { status: 200, body: userOf(token) };
    if (!path.startsWith(`/repos/${name}/`) || github.refusalOf(request)) return undefined;
    const route = `${method} ${path.slice(`/repos/${name}/`.length)}`;
    const number = Number(/\/(\d+)/.exec(route)?.[1]);
    const [, base, head] = /^GET compare\/(\w+)\.\.\.(\w+)$/.exec(route) ?? [];
    if (base) return compare(base, head, Number(query.get('page') ?? 1));
    if (route === `GET pulls/${number}`) return pulls[number - 1] ? { status: 200, body: describe(number) } : NOT_FOUND;
    if (route === `GET issues/${number}/comments`) {
      const [size, page] = [Math.min(Number(query.get('per_page') ?? 30), 100), Number(query.get('page') ?? 1)];
      return { status: 200, body: on(number).slice((page - 1) * size, page * size) };
    }
    if (route === `POST issues/${number}/comments`)
      return write(
        { id: ++lastId, number, user: userOf(token), performed_via_github_app: isApp(token) ? appOf(token) : null },
        request,
        201,
      );
    if (route !== `PATCH issues/comments/${number}`) return undefined;
    const comment = comments.find(({ id }) => id === number);
    return comment ? write(comment, request, 200) : NOT_FOUND;
  }

  /** A test's own interceptors can go first, and call `answer`. */
  const overrides: ((request: GitHubRequest) => Answer | undefined | Promise<Answer | undefined>)[] = [];
  github.intercept(async (request) => (await overrides.at(-1)?.(request)) ?? answer(request));
  const on = (number: number) => comments.filter((comment) => comment.number === number);

  return {
    /** As a pull request describes it. A test may change `private`. */
    repo,
    comments,
    overrides,
    answer,
    /** Someone else's comment, by default a person's. */
    say: (number: number, body: string, author = {}) =>
      comments.push({ id: ++lastId, number, body, user: { login: 'test', type: 'User' }, ...author }),
    /** Commits to a new branch, and opens a pull request from it. */
    open(files: object, changes: Partial<Pull> = {}) {
      const pull: Pull = {
        branch: `pull-${pulls.length + 1}`,
        base: repository.defaultBranch,
        state: 'open',
        ...changes,
      };
      repository.commit(files, { branch: pull.branch });
      const number = pulls.push(pull);
      const payload = (action: string, more = {}) => ({
        action,
        number,
        pull_request: describe(number),
        repository: repo,
        ...more,
      });
      return {
        pull,
        number,
        payload,
        opened: payload('opened'),
        head: () => repository.head(pull.branch),
        bodies: () => on(number).map(({ body }) => body),
        /** Commits, and gives the delivery's payload. */
        push(more: object) {
          const before = repository.head(pull.branch);
          return payload('synchronize', { before, after: repository.commit(more, { branch: pull.branch }) });
        },
      };
    },
  };
}
