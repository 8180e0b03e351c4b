import { generateKeyPairSync, verify } from 'node:crypto';
import type { GitHub } from './github.js';

/** Adds a GitHub App's routes to the stand-in. They check the JWT as GitHub's documentation describes. */
export function addGitHubApp(github: GitHub, appId: string, installations: Record<string, number>) {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const issued = new Map<string, number>();
  const suspended = new Set<number>();

  function isValid(jwt = ''): boolean {
    const [header = '', payload = '', signature = ''] = jwt.split('.');
    if (!verify('sha256', Buffer.from(`${header}.${payload}`), publicKey, Buffer.from(signature, 'base64url')))
      return false;
    const [{ alg }, { iss, iat, exp }] = [header, payload].map((part) =>
      JSON.parse(Buffer.from(part, 'base64url').toString()),
    );
    const now = Date.now() / 1000;
    return alg === 'RS256' && String(iss) === appId && iat <= now && exp > now && exp <= now + 600;
  }

  github.intercept(({ method, path, token }) => {
    const owner = method === 'GET' ? /^\/repos\/([^/]+)\/[^/]+\/installation$/.exec(path)?.[1] : undefined;
    const wanted = method === 'POST' ? /^\/app\/installations\/(\d+)\/access_tokens$/.exec(path)?.[1] : undefined;
    if (!owner && !wanted) return undefined;
    if (!isValid(token)) return { status: 401, body: { message: 'A JSON web token could not be decoded' } };
    const id = owner ? installations[owner] : Object.values(installations).find((each) => each === Number(wanted));
    if (id === undefined) return { status: 404, body: { message: 'Not Found' } };
    if (owner) return { status: 200, body: { id, suspended_at: suspended.has(id) ? new Date().toISOString() : null } };
    const fresh = `ghs_${id}_${issued.size}`;
    issued.set(fresh, id);
    return { status: 201, body: { token: fresh, expires_at: new Date(Date.now() + 3_600_000).toISOString() } };
  });

  return {
    /** In the form in which GitHub hands it out. */
    privateKey: privateKey.export({ type: 'pkcs1', format: 'pem' }).toString(),
    /** Owners and their installations. May be changed at any time. */
    installations,
    suspended,
    issued,
    /** Whether the token is one of the installation that covers the repository. */
    accepts: (token: string, repository: string) =>
      issued.has(token) && issued.get(token) === installations[repository.split('/')[0] as string],
  };
}
