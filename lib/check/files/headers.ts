const HEADER = /^\s*([\w-]+(?: \w+)?): ?(.*)$/;
/** A request or status line, or a title on GitHub's page of a delivery. */
const FRAME = /^\s*(?:POST .*|HTTP\/\d.*|Request|Headers|Payload|Body|)\s*$/i;

/** Takes the headers off a delivery that was copied with them. Their lines stay, empty, so that the others keep their numbers. */
export function splitHeaders(text: string): { headers: Record<string, string>; body: string } {
  const start = text.search(/^[ \t]*(?:[[{]|payload=)/m);
  const above = text.slice(0, Math.max(0, start));
  const entries = above
    .split('\n')
    .filter((line) => !FRAME.test(line))
    .map((line) => HEADER.exec(line));
  if (entries.includes(null) || start <= 0) return { headers: {}, body: text };
  const headers = Object.fromEntries(entries.map((entry) => [entry?.[1], entry?.[2]?.trim()]));
  return { headers, body: above.replace(/[^\n]/g, '') + text.slice(start) };
}
