const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** `45s`, `10m`, `2h 5m`. */
export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const parts = UNITS.map(([unit, size], index) => ({
    unit,
    count: Math.floor((seconds % (UNITS[index - 1]?.[1] ?? Infinity)) / size),
  }));
  const first = parts.findIndex(({ count }) => count > 0);
  const shown = first === -1 ? [] : parts.slice(first, first + 2).filter(({ count }) => count > 0);
  return shown.map(({ count, unit }) => `${count}${unit}`).join(' ') || '0s';
}

export function ago(at: number, now: number): string {
  return `${duration(now - at)} ago`;
}

/** `2030-01-31 18:00:00 UTC`. */
export function utc(at: number): string {
  return new Date(at).toISOString().replace('T', ' ').replace(/\..*/, ' UTC');
}
