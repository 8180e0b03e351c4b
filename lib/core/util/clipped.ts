/** Argo CD's messages can quote whole manifests, and a table item is limited. */
export function clipped(text: string): string {
  const longest = 600;
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}
