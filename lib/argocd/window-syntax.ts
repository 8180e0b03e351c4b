import { Cron } from 'croner';
import { gobwasMatches, gobwasTokens } from '../common/glob-matcher.js';

/** A malformed pattern matches nothing. A slash is an ordinary character. */
export function windowPatternMatches(pattern: string, name: string): boolean {
  const tokens = gobwasTokens(pattern);
  return tokens !== undefined && gobwasMatches(tokens, name, { isPath: false });
}

// Argo CD reads schedules with robfig/cron. Each field is spelt out as a list before croner sees it, because the two
// differ on `5/15`, `?`, `7`, `L` and on whether `*/2` restricts a day.

interface Field {
  min: number;
  max: number;
  names?: string[];
}

const FIELDS: Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'] },
  { min: 0, max: 6, names: ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] },
];

/** Gives the first start after a time, or undefined if there is none. Times are epoch milliseconds. */
export type Schedule = (after: number) => number | undefined;

export function parseSchedule(text: string): Schedule | undefined {
  const [prefix = '', timezone] = /^(?:CRON_)?TZ=(\S*) /.exec(text) ?? [];
  const written = text.slice(prefix.length).trim().split(/\s+/);
  if (written.length !== FIELDS.length || (timezone && !clockIn(timezone))) return undefined;
  const lists = FIELDS.map((field, at) => spellOut(written[at] ?? '', field));
  if (lists.includes(undefined)) return undefined;
  const cron = new Cron(lists.join(' '), timezone ? { timezone } : { utcOffset: 0 });
  return (after) => cron.nextRun(new Date(after))?.getTime();
}

function spellOut(text: string, field: Field): string | undefined {
  const values = new Set<number>();
  let unrestricted = false;
  for (const item of text.split(',').filter((piece) => piece !== '')) {
    const [, from, to, every] = /^([^/-]+)(?:-([^/-]+))?(?:\/(\d+))?$/.exec(item) ?? [];
    if (from === undefined) return undefined;
    const isStar = from === '*' || from === '?';
    const first = isStar ? field.min : numberIn(from, field);
    const last = isStar || (every && !to) ? field.max : numberIn(to ?? from, field);
    const step = Number(every ?? 1);
    if (!(field.min <= first && first <= last && last <= field.max && step > 0)) return undefined;
    for (let value = first; value <= last; value += step) values.add(value);
    unrestricted ||= isStar && step === 1;
  }
  if (values.size === 0) return undefined;
  return unrestricted ? '*' : [...values].join(',');
}

function numberIn(text: string, { min, names = [] }: Field): number {
  if (/^\d+$/.test(text)) return Number(text);
  const index = names.indexOf(text.toLowerCase());
  return index === -1 ? Number.NaN : min + index;
}

/** How far the zone is ahead of UTC at that time. Argo CD takes a zone that it does not know as UTC. */
export function zoneOffsetMs(timeZone: string | undefined, time: number): number {
  const shown = (timeZone && clockIn(timeZone)?.format(time)) || '';
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(shown) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

function clockIn(timeZone: string): Intl.DateTimeFormat | undefined {
  // Intl also takes `+01:00` and `europe/berlin`, which Go does not.
  if (!/^[A-Z]/.test(timeZone) || /\/[a-z]/.test(timeZone)) return undefined;
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    return undefined;
  }
}
