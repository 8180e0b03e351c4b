// Many files in one call, through GitHub's GraphQL API. REST takes a call for each.

import { mayWorkInParts, NotFoundError } from '../../common/errors.js';
import { fieldsOf } from '../../common/values.js';
import type { GitHost } from '../host.js';
import { idOf } from '../objects.js';
import { type GitHubClient, objectId } from './client.js';

type Wanted = Parameters<NonNullable<GitHost['blobs']>>[1];

/** GitHub ends a query that takes over 10 seconds, or asks for thousands of objects. */
const MOST_IN_A_CALL = { blobs: 200, bytes: 4 * 2 ** 20 };

export function blobsThrough(client: GitHubClient): NonNullable<GitHost['blobs']> {
  // An Enterprise Server has REST under /api/v3, and GraphQL beside it.
  const url = `${client.baseUrl.replace(/\/v3$/, '')}/graphql`;

  async function ask(repo: string, shas: string[]): Promise<Record<string, unknown>> {
    const [owner, name] = repo.split('/');
    const objects = shas.map((sha) => `b${objectId(sha)}: object(oid: "${sha}") { ... on Blob { text } }`).join(' ');
    const query = `query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { ${objects} } }`;
    try {
      const graphql = { query, variables: { owner, name } };
      const { json } = await client.call({ repo, url, subject: `${shas.length} files`, kind: 'blobs', graphql });
      return fieldsOf(fieldsOf(fieldsOf(json).data).repository);
    } catch (error) {
      if (error instanceof NotFoundError || mayWorkInParts(error)) return {};
      throw error;
    }
  }

  return async (repo, wanted) => {
    const found = new Map<string, Buffer>();
    for (const shas of callsFor(wanted)) {
      const objects = await ask(repo, shas);
      for (const sha of shas) {
        const { text } = fieldsOf(objects[`b${sha}`]);
        // GitHub gives no text for a binary file, cuts a long one, and may change the encoding. The id shows all that.
        const bytes = typeof text === 'string' && Buffer.from(text);
        if (bytes && idOf('blob', bytes, sha) === sha) found.set(sha, bytes);
      }
    }
    return found;
  };
}

function callsFor(wanted: Wanted): string[][] {
  const calls: { shas: string[]; bytes: number }[] = [];
  for (const { sha, size = 0 } of wanted) {
    const last = calls.at(-1);
    if (last && last.shas.length < MOST_IN_A_CALL.blobs && last.bytes + size <= MOST_IN_A_CALL.bytes) {
      last.shas.push(sha);
      last.bytes += size;
    } else {
      calls.push({ shas: [sha], bytes: size });
    }
  }
  return calls.map(({ shas }) => shas);
}
