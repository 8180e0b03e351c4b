import type { Kubernetes } from '../kubernetes.js';

/** Does what the manual tells an administrator to: log in, and generate a token for the account. */
export async function generateToken(kubernetes: Kubernetes, serverUrl: string, account: string): Promise<string> {
  async function tokenFrom(path: string, body: object, session?: string): Promise<string> {
    const headers = { 'content-type': 'application/json', ...(session && { authorization: `Bearer ${session}` }) };
    const response = await fetch(`${serverUrl}/api/v1/${path}`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`Argo CD answered ${path} with ${response.status}: ${await response.text()}`);
    return (await response.json()).token;
  }

  const { data } = await kubernetes.waitFor('Secret', 'argocd-initial-admin-secret');
  const session = await tokenFrom('session', { username: 'admin', password: atob(data.password) });
  return tokenFrom(`account/${account}/token`, {}, session);
}
