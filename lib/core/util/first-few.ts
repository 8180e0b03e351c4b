/** `a, b, c and 7 more`. */
export function firstFew(items: string[], most: number, total = items.length): string {
  const shown = items.slice(0, most);
  return shown.join(', ') + (total > shown.length ? ` and ${(total - shown.length).toLocaleString('en-US')} more` : '');
}
