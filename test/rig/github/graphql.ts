import { isUtf8 } from 'node:buffer';
import type { Answer, GitHubRequest } from './http.js';
import type { Hosted } from './rest.js';

/** GitHub cuts a long text, and does not document where. */
const TEXT_BYTES = 512_000;
const QUERY = /^query\(\$owner: String!, \$name: String!\) \{ repository\(owner: \$owner, name: \$name\) \{(.*)\} \}$/;
const OBJECT = /([A-Za-z_]\w*): object\(oid: "([0-9a-f]{40})"\) \{ \.\.\. on Blob \{ text \} \}/g;

/** The one query that the stand-in knows: blobs of one repository, by their ids. Undefined for any other. */
export function blobQueryIn({ method, path, body }: GitHubRequest) {
  if (method !== 'POST' || path !== '/graphql') return undefined;
  const { query, variables } = JSON.parse(`${body}`);
  const fields = QUERY.exec(query)?.[1];
  if (fields?.replace(OBJECT, '').trim() !== '') return undefined;
  const objects = [...fields.matchAll(OBJECT)].map(([, alias = '', sha = '']) => ({ alias, sha }));
  return { repository: `${variables.owner}/${variables.name}`.toLowerCase(), objects };
}

/** The blobs that a call asks for, through either API. */
export function blobsIn(request: GitHubRequest): string[] {
  return /\/git\/blobs\/(.*)/.exec(request.path)?.slice(1) ?? blobQueryIn(request)?.objects.map(({ sha }) => sha) ?? [];
}

/** GraphQL states its errors with status 200. `visible` gives a repository, if the token may read its contents. */
export async function answerGraphql(
  request: GitHubRequest,
  visible: (name: string) => Hosted | undefined,
): Promise<Answer> {
  const asked = blobQueryIn(request);
  if (!asked) return { status: 200, body: { errors: [{ message: 'Parse error' }] } };
  const hosted = visible(asked.repository);
  if (!hosted) return { status: 200, body: { data: { repository: null }, errors: [{ type: 'NOT_FOUND' }] } };
  const repository: Record<string, unknown> = {};
  for (const { alias, sha } of asked.objects) {
    const { type, content } = (await hosted.objects.read(sha)) ?? {};
    const isText = content && isUtf8(content) && !content.includes(0);
    const text = isText ? content.subarray(0, TEXT_BYTES).toString() : null;
    repository[alias] = type === 'blob' ? { text } : type ? {} : null;
  }
  return { status: 200, body: { data: { repository } } };
}
