const MAX_URL_LENGTH = 2048;

// A password needs a scheme: without one, git takes whatever stands before the first colon as the host.
const SCHEME_AND_USER = String.raw`(?:https?|ssh|git|git\+ssh|ssh\+git)://(?:[^\s/\\?#]*@)?|[\w.$-]+@`;
const HOST = String.raw`[a-z\d][\w.-]*|\[[a-f\d:]+\]`;
const REPOSITORY_URL = new RegExp(
  String.raw`^(?:${SCHEME_AND_USER})?(${HOST})(?::\d+)?(?::/?|/+)(\w[\w.-]*)/+([\w.-]+)/*$`,
  'i',
);

// AWS CodeConnections is a proxy. Its URL names an account, a region and a connection, but not the host behind it.
const CONNECTION_HOST = /^(?:codeconnections|codestar-connections)\.[\w-]+\.amazonaws\.com(?:\.cn)?$/;
const CONNECTION_PATH = /\/git-http(?:\/[\w-]+){3}(?=\/)/i;

/** The host and the `owner/name` of a clone URL in any spelling, in lower case. Both are safe to put in a URL. */
export function parseRepositoryUrl(url: string): { host: string; repository: string } | undefined {
  const parts = split(url);
  return parts && { host: withoutAlias(parts.host), repository: parts.repository };
}

/** The `owner/name` of `repoURL`, if it is on the server's host. Ports are not compared, since SSH has its own. */
export function repositoryOn(serverUrl: string, repoURL: string): string | undefined {
  const parts = split(repoURL);
  if (!parts || !URL.canParse(serverUrl)) return undefined;
  const { hostname } = new URL(serverUrl);
  const isOurs = [parts.host, withoutAlias(parts.host)].includes(hostname) || CONNECTION_HOST.test(parts.host);
  return isOurs ? parts.repository : undefined;
}

function split(url: string): { host: string; repository: string } | undefined {
  if (url.length > MAX_URL_LENGTH) return undefined;
  const [, host, owner, written] = REPOSITORY_URL.exec(withoutConnection(url.trim())) ?? [];
  if (!host || !owner || !written) return undefined;
  const name = written.replace(/\.git$/i, '');
  if (/^\.*$/.test(name)) return undefined;
  return { host: host.toLowerCase().replace(/\.$/, ''), repository: `${owner}/${name}`.toLowerCase() };
}

function withoutConnection(url: string): string {
  return URL.canParse(url) && CONNECTION_HOST.test(new URL(url).hostname) ? url.replace(CONNECTION_PATH, '') : url;
}

function withoutAlias(host: string): string {
  return host.replace(/^(?:ssh|altssh|www)\./, '');
}
