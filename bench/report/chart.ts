import type { Comparison } from '../parts/latency.js';
import { bySize, type Results } from '../results.js';
import { SHARERS } from '../scene/layout.js';
import { duration, NOT_MEASURED, whole } from './format.js';

// The background is left clear. These colours have a contrast of more than 3 to 1 on white and on near-black.
const INK = '#737d8c';
const SIDES = [
  { key: 'pathgate', label: 'pathgate', colour: '#2f81f7' },
  { key: 'argo', label: 'Argo CD', colour: '#d0702a' },
] as const;

const WIDTH = 760;
const BARS_LEFT = 230;
const LONGEST_BAR = 440;
const ROW = 22;
const GAP = 12;
const TITLE = 'Median time from delivery to write';

const text = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${content}</text>`;

/** Bars on one linear scale. Gives the elements, and where the next panel may begin. */
function panel(title: string, sizes: [number, Comparison][], top: number): [string[], number] {
  if (sizes.length === 0) return [[], top];
  const longest = Math.max(...sizes.flatMap(([, figures]) => SIDES.map(({ key }) => figures[key].median)));
  const elements = [text(8, top + 18, title, 'font-size="16" font-weight="bold"')];
  let y = top + 32;
  for (const [size, figures] of sizes) {
    elements.push(text(8, y + ROW + 3, `among ${whole(size)}`));
    for (const { key, label, colour } of SIDES) {
      const { median } = figures[key];
      const width = Math.max(1, Math.round((LONGEST_BAR * median) / longest));
      elements.push(
        text(BARS_LEFT - 8, y + 14, label, `text-anchor="end" fill="${colour}"`),
        `<rect x="${BARS_LEFT}" y="${y}" width="${width}" height="${ROW - 4}" fill="${colour}"/>`,
        text(BARS_LEFT + width + 6, y + 14, duration(median)),
      );
      y += ROW;
    }
    y += GAP;
  }
  return [elements, y];
}

export function chartOf(results: Results): string {
  const sizes = bySize(results, 'latency');
  const [one, middle] = panel(`${TITLE}: one Application changed`, sizes, 0);
  const large = bySize(results, 'shared').filter(([, { sharers }]) => sharers === SHARERS);
  const [shared, bottom] = panel(`The same for a change to ${SHARERS} Applications`, large, middle + GAP);
  const height = Math.max(bottom, 32);
  const bars = [...one, ...shared];
  const box = `width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${box} role="img" font-family="sans-serif" font-size="14" fill="${INK}">`,
    `<title>${TITLE}</title>`,
    ...(bars.length > 0 ? bars : [text(8, 20, NOT_MEASURED)]),
    '</svg>\n',
  ].join('\n');
}
