import type { Page } from '../../lib/common/ports.js';
import type { Random } from './random.js';

/** Lists as the Kubernetes adapter gives them. All pages show the moment at which the list began, until it expires. */
export function modelLists(random: Random, present: () => unknown[], isFaulty: () => boolean) {
  const tokens: { objects: unknown[]; start: number }[] = [];

  return function pageAfter(token: string | undefined): Page {
    let { objects, start } = token === undefined ? { objects: present(), start: 0 } : tokens[Number(token)];
    // It goes on with newer objects, or starts over.
    if (token !== undefined && random.chance(0.2)) [objects, start] = [present(), random.pick([start, 0])];
    const end = isFaulty() ? start + 1 + random.below(objects.length) : objects.length;
    const next = end < objects.length ? `${tokens.push({ objects, start: end }) - 1}` : undefined;
    return Object.assign(objects.slice(start, end), { next });
  };
}
