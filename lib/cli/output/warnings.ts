import { plural } from '../../core/util/plural.js';
import type { Warning } from '../../services/fleet/left-out.js';
import { alike, count, PLACES_SHOWN } from '../../services/impact/summary.js';
import { wrapped } from './impact-table.js';
import { paint, printable } from './terminal.js';

const WARNINGS_SHOWN = 30;

export function warningLines(warnings: Warning[], all: boolean): string[] {
  const groups = alike(warnings);
  const shown = all ? groups : groups.slice(0, WARNINGS_SHOWN);
  const lines = shown.flatMap(({ message, fix, places }) => {
    const listed = all ? places : places.slice(0, PLACES_SHOWN);
    const hidden = places.length - listed.length;
    return [
      ...wrapped(`warning: ${message}`).map(paint.yellow),
      ...listed.map((place) => `  at ${printable(place)}`),
      ...(hidden > 0 ? [`  and at ${count(hidden)} more; --all shows them`] : []),
      // It may hold a command to copy, so it is not wrapped.
      `  fix: ${printable(fix)}`,
    ];
  });
  const rest = groups.length - shown.length;
  return rest > 0 ? [...lines, `… and ${plural(rest, 'more warning')}; --all shows them`] : lines;
}

export function warningsAsJson(warnings: Warning[]): { warnings?: Warning[] } {
  if (warnings.length === 0) return {};
  return {
    warnings: warnings.map(({ app, code, message, fix, file, line }) => ({ app, code, message, fix, file, line })),
  };
}
