import { isLoopback } from '../http/loopback.js';

/** What is wrong with a GitHub's web or API address. It never repeats the text, which may hold a password. */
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
