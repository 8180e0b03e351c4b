import type { StoredMessage } from './stored-message.js';

// Which messages to keep from a process that they would end, for example by using up its memory.

const MOST_STARTS = 3;
const KILLERS_PER_GROUP = 2;
const REST_MS = 60 * 60 * 1000;

export function isKiller({ starts = 0 }: StoredMessage): boolean {
  return starts >= MOST_STARTS;
}

/**
 * Each sweep sends a killer's like again, so setting one aside may not be enough. A group with several among the
 * recent dead letters rests for an hour, in which the process serves all others.
 */
export function restingGroups(killers: StoredMessage[], now: number): string[] {
  const groups = killers.flatMap(({ group, dueAt }) => (group !== undefined && now < dueAt + REST_MS ? group : []));
  return [...new Set(groups)].filter((group) => groups.filter((other) => other === group).length >= KILLERS_PER_GROUP);
}
