import { memoize } from '../util/memoize.js';
import { type Entry, type EntryKind, readEntry } from './config-map.js';
import type { Hold } from './hold.js';

/** What the cluster said of holds at one moment. `app` is `namespace/name`. */
export interface Holds {
  /** When it was asked. */
  at: number;
  /** Also those that have run out. */
  entries: Entry[];
  inForce: Entry[];
  /** Of several, the one that lasts longest. `onlyByName` leaves out one that holds everything. */
  on(app: string, onlyByName?: boolean): Hold | undefined;
  /** When a person last said that its drift may be overwritten. */
  consentAt(app: string): number | undefined;
}

export function readHolds(configMaps: unknown[], at: number): Holds {
  const entries = configMaps.flatMap((object) => readEntry(object) ?? []);
  const lastsUntil = ({ hold }: Entry): number => hold.until ?? Number.MAX_SAFE_INTEGER;
  const inForce = entries.filter((entry) => lastsUntil(entry) > at);
  const general = inForce.filter(({ names }) => names === 'everything');
  const byName = new Map<string, Entry[]>();
  for (const entry of inForce) {
    for (const name of entry.names === 'everything' ? [] : entry.names) memoize(byName, name, () => []).push(entry);
  }
  const longest = (kind: EntryKind, app: string, onlyByName = false): Hold | undefined =>
    [...spellingsOf(app).flatMap((name) => byName.get(name) ?? []), ...(onlyByName ? [] : general)]
      .filter((entry) => entry.kind === kind)
      .sort((a, b) => lastsUntil(b) - lastsUntil(a))[0]?.hold;
  return {
    at,
    entries,
    inForce,
    on: (app, onlyByName) => longest('hold', app, onlyByName),
    consentAt: (app) => longest('consent', app)?.since,
  };
}

/** The names by which a hold can mean this Application. */
export function spellingsOf(app: string): string[] {
  return [app, app.slice(app.indexOf('/') + 1)];
}
