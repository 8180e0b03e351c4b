// Sharing a comment's room, and folding one Application's diff into its share.
import { plural } from '../../common/text.js';
import { span } from '../affected/markdown.js';
import { firstLines, type ResourceDiff } from './diff.js';

export const LONGEST_NAME = 200;
/** Less than this shows too little of a resource to be worth its title. */
const LEAST_SHARE = 500;
/** For the tags around a diff and the line that says what was cut. */
const FRAME = 150;
export const ALL_CUT = 'Its diff is cut for size.';

/** What can be written within a number of characters, or is written whole without one. */
export type Elastic = (room?: number) => string;

/** Each gets an equal share, and what one does not need goes to the others. They are `gap` characters apart. */
export function shared(parts: Elastic[], room: number, gap = 2): string[] {
  const texts = parts.map((part, at) => ({ part, at, whole: part() })).sort((a, b) => a.whole.length - b.whole.length);
  let left = room;
  const fitting = texts.map(({ part, at, whole }, done) => {
    const share = Math.floor(left / (texts.length - done)) - gap;
    const text = whole.length <= share ? whole : part(share);
    left -= text.length + gap;
    return { at, text };
  });
  return fitting.sort((a, b) => a.at - b.at).map(({ text }) => text);
}

/** `total` is how many resources change. No user's text is in the tags, where Markdown could not make it inert. */
export function folded(diffs: ResourceDiff[], total: number): Elastic {
  const parts = diffs.map(fenced);
  return (room = Infinity) => {
    let left = room - FRAME;
    const chosen = parts.filter((part) => {
      const least = Math.min(part().length, part(0).length + LEAST_SHARE) + 2;
      const fits = least <= left;
      if (fits) left -= least;
      return fits;
    });
    if (chosen.length === 0) return parts.length > 0 ? ALL_CUT : '';
    const cut = chosen.length < total ? [`… and ${plural(total - chosen.length, 'more resource')}, cut for size.`] : [];
    return ['<details><summary>Diff</summary>', ...shared(chosen, room - FRAME), ...cut, '</details>'].join('\n\n');
  };
}

function fenced({ name, change, diff }: ResourceDiff): Elastic {
  const title = `${span(name, LONGEST_NAME)} ${change === 'abandoned' ? 'removed' : change}`;
  if (!diff) return () => `${title}: too large to compare.`;
  if (diff.count === 0) return () => `${title}, only in what is hidden.`;
  const withLines = (lines: string[]): string => {
    const cut =
      lines.length < diff.count ? `\n… and ${plural(diff.count - lines.length, 'more line')}, cut for size.` : '';
    return [title, '```diff', ...lines, '```'].join('\n') + cut;
  };
  const whole = withLines(diff.lines);
  return (room) => (room === undefined ? whole : withLines(firstLines(diff.lines, room - withLines([]).length)));
}
