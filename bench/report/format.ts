export const NOT_MEASURED = 'Not measured yet.';

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

/** For an estimate: two significant digits. */
export const roughly = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 2 });

export const duration = (milliseconds: number): string =>
  milliseconds < 999.5
    ? `${whole(milliseconds)} ms`
    : `${(milliseconds / 1000).toFixed(milliseconds < 10_000 ? 2 : 1)} s`;

export function table(headers: string[], rows: (string | number)[][]): string {
  if (rows.length === 0) return NOT_MEASURED;
  const line = (cells: (string | number)[]): string =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? whole(cell) : cell)).join(' | ')} |`;
  return [line(headers), `|${'---|'.repeat(headers.length)}`, ...rows.map(line)].join('\n');
}
