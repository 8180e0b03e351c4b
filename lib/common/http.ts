// URLs and HTTP headers.

/** Whether credentials sent to this URL stay on the machine, so that plain http is safe. */
export function isLoopback(url: URL): boolean {
  return /^(?:localhost|\[::1\]|127(?:\.\d+){3})$/.test(url.hostname);
}

/** A `Retry-After` header, which is seconds or a date, as seconds from now. */
export function parseRetryAfter(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const seconds = /^\d+$/.test(header) ? Number(header) : Math.ceil((Date.parse(header) - Date.now()) / 1000);
  return Number.isFinite(seconds) ? Math.max(seconds, 1) : undefined;
}

/** What is wrong with a service's address. It never repeats the text, which may hold a password. */
export function baseUrlProblem(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return 'must be a URL that starts with https://';
  if (url.username || url.password || /[?#]/.test(text)) return 'must have no user, password, query or fragment';
  if (url.protocol === 'http:' && !isLoopback(url)) return 'must use https; plain http is only for loopback';
  return undefined;
}

export function normalBaseUrl(text: string): string {
  return new URL(text).href.replace(/\/+$/, '');
}

/** Argo CD's CLI takes `host[:port]` for https. */
function withScheme(server: string): string {
  return server.includes('://') ? server : `https://${server}`;
}

/** Like `baseUrlProblem`, for an address that may lack its scheme. */
export function argoServerProblem(server: string): string | undefined {
  const url = withScheme(server);
  // No host has a label that long. A token given by mistake does, and the address is logged.
  const isHost =
    URL.canParse(url) && !/^\/|^https?:(?!\/\/)|\s/.test(server) && !/[^.]{64}/.test(new URL(url).hostname);
  return isHost ? baseUrlProblem(url) : 'must be a host, such as argocd.example.com:443, or a URL';
}

export function argoServerUrl(server: string): string {
  return normalBaseUrl(withScheme(server));
}
