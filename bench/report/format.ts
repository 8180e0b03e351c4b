export const NOT_MEASURED = 'Not measured yet.';

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

export const duration = (milliseconds: number): string =>
  milliseconds < 999.5
    ? `${whole(milliseconds)} ms`
    : `${(milliseconds / 1000).toFixed(milliseconds < 10_000 ? 2 : 1)} s`;

export const ratio = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const percent = (share: number): string => `${Math.ceil(100 * share)}%`;

export type Row = (string | number)[];

export function table(headers: string[], rows: Row[]): string {
  if (rows.length === 0) return NOT_MEASURED;
  const line = (cells: Row): string =>
    `| ${cells.map((cell) => (typeof cell === 'number' ? whole(cell) : cell)).join(' | ')} |`;
  return [line(headers), `|${'---|'.repeat(headers.length)}`, ...rows.map(line)].join('\n');
}
