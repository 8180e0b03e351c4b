const MOST_SUGGESTIONS = 5;

/** The `namespace/name`s that a person who typed this may have meant, the nearest first. */
export function nearNames(typed: string, apps: string[]): string[] {
  const nameOf = (app: string): string => app.slice(app.indexOf('/') + 1).toLowerCase();
  const wanted = nameOf(typed);
  const tolerated = Math.min(3, Math.max(1, Math.floor(wanted.length / 3)));
  const distanceTo = (name: string): number => {
    const edits = Math.abs(name.length - wanted.length) <= tolerated ? editDistance(wanted, name) : Infinity;
    if (edits <= tolerated) return edits;
    return name.includes(wanted) ? tolerated + 1 : Infinity;
  };
  return [...new Set(apps)]
    .sort()
    .map((app) => ({ app, distance: distanceTo(nameOf(app)) }))
    .filter(({ distance }) => distance < Infinity)
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MOST_SUGGESTIONS)
    .map(({ app }) => app);
}

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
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
