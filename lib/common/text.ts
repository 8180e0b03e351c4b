// Text for people: counts, lists, and other people's text made safe to print.

/** Argo CD's messages can quote whole manifests, and a table item is limited. */
export function clipped(text: string, longest = 600): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

/** `a, b, c and 7 more`. */
export function firstFew(items: string[], most: number, total = items.length): string {
  const shown = items.slice(0, most);
  return shown.join(', ') + (total > shown.length ? ` and ${(total - shown.length).toLocaleString('en-US')} more` : '');
}

/** `1 file`, `1,200 files`, `2 repositories`, `3 pushes`. */
export function plural(count: number, word: string): string {
  const number = count.toLocaleString('en-US');
  if (count === 1) return `${number} ${word}`;
  if (/[^aeiou]y$/.test(word)) return `${number} ${word.slice(0, -1)}ies`;
  return `${number} ${word}${/(?:s|x|sh|tch|nch)$/.test(word) ? 'es' : 's'}`;
}

/** What can move the cursor, start an escape sequence, break a line or reorder the text around it. */
export const UNSAFE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Makes anyone's text safe to show, on one line. Apply it before `paint`, whose codes it would escape too. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => SHORT_ESCAPES[character] ?? unicodeEscape(character));
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.…]$/.test(text) ? '' : '.'}`;
}

/** Swapping two neighbours counts as one edit. */
export function editDistance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (rows[i]?.[j] ?? Infinity));
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = [];
    rows[i] = row;
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replacing = at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]);
      row[j] = Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replacing, swapped ? at(i - 2, j - 2) + 1 : Infinity);
    }
  }
  return at(a.length, b.length);
}

export const EMAIL_ADDRESS = /^[^@\s]+@[^@\s]+$/;
