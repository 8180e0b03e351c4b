// Durations and times, as people read them and as Go writes them.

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

export function newest<T extends { at: number }>(all: (T | undefined)[]): T | undefined {
  return all.reduce((best, one) => (one && one.at >= (best?.at ?? 0) ? one : best), undefined);
}

/** `2030-01-31 18:00:00 UTC`. */
export function utc(at: number): string {
  return new Date(at).toISOString().replace('T', ' ').replace(/\..*/, ' UTC');
}

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const PART = /(\d+(?:\.\d*)?|\.\d+)([^\d.]+)/gy;

/** Go holds a duration as 63 bits of nanoseconds. */
const MAX_MS = 2 ** 63 / 1e6;

/** The milliseconds in a duration as Go writes it, such as `90s`, `1.5h` or `1h30m`. */
export function parseGoDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[+-]/, '');
  if (unsigned === '0') return 0;
  let total = 0;
  let read = 0;
  for (const [part, number, unit = ''] of unsigned.matchAll(PART)) {
    total += Number(number) * (UNIT_MS[unit] ?? Number.NaN);
    read += part.length;
  }
  if (read === 0 || read < unsigned.length || !(total < MAX_MS)) return undefined;
  return text.startsWith('-') ? -total : total;
}
