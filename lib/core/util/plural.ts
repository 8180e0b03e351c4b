/** `1 file`, `1,200 files`, `2 repositories`, `3 pushes`. */
export function plural(count: number, word: string): string {
  const number = count.toLocaleString('en-US');
  if (count === 1) return `${number} ${word}`;
  if (/[^aeiou]y$/.test(word)) return `${number} ${word.slice(0, -1)}ies`;
  return `${number} ${word}${/(?:s|x|sh|tch|nch)$/.test(word) ? 'es' : 's'}`;
}
