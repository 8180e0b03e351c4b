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

const SHORT_WORD = 7;

/** The word that a person who typed this meant: the same in any letter case, or the nearest within a slip or two. */
export function meantWord<Word extends string>(typed: string, words: readonly Word[]): Word | undefined {
  const text = typed.trim().toLowerCase();
  let meant: Word | undefined;
  let fewest = Infinity;
  for (const word of words) {
    const tolerated = word.length <= SHORT_WORD ? 1 : 2;
    if (Math.abs(word.length - text.length) > tolerated) continue;
    const edits = editDistance(text, word.toLowerCase());
    if (edits <= tolerated && edits < fewest) [meant, fewest] = [word, edits];
  }
  return meant;
}
