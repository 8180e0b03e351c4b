import { editDistance } from '../util/spelling.js';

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
