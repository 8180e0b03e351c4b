/** Whether credentials sent to this URL stay on the machine, so that plain http is safe. */
export function isLoopback(url: URL): boolean {
  return /^(?:localhost|\[::1\]|127(?:\.\d+){3})$/.test(url.hostname);
}
