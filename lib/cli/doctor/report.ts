import { memoize } from '../../core/util/memoize.js';
import { plural } from '../../core/util/plural.js';
import { type ReportedFinding, type Severity, someOf } from '../../doctor/finding.js';
import { paint, printable, type Tone } from '../output/terminal.js';

const STYLES: Record<Severity, { tone: Tone; shown: number }> = {
  error: { tone: 'red', shown: 20 },
  warning: { tone: 'yellow', shown: 5 },
  info: { tone: 'cyan', shown: 3 },
};

/** A section for each code. Applications with the same finding share an entry, and long sections are cut. */
export function report(findings: ReportedFinding[], applications: number, showAll: boolean): string {
  const sections = groupBy(findings, ({ code }) => code).map((group) => section(group, showAll));
  const count = (severity: Severity): number => findings.filter((found) => found.severity === severity).length;
  const counts = [plural(count('error'), 'error'), plural(count('warning'), 'warning'), plural(count('info'), 'note')];
  const summary = `Checked ${plural(applications, 'Application')}: ${findings.length === 0 ? 'no findings' : counts.join(', ')}.`;
  return `${[...sections, paint[count('error') > 0 ? 'red' : 'green'](summary)].join('\n\n')}\n`;
}

type Group<Item> = [Item, ...Item[]];

function section(findings: Group<ReportedFinding>, showAll: boolean): string {
  const [{ severity, code }] = findings;
  const { tone, shown } = STYLES[severity];
  const withOneFix = groupBy(findings, ({ app, file, fix }) => [app, file, fix].join('\0'));
  const entries = groupBy(withOneFix, (own) => [own[0].fix, ...own.map(({ message }) => message)].join('\0'));
  const visible = showAll ? entries : entries.slice(0, shown);
  const hidden = findings.length - visible.flat(2).length;
  return [
    `${paint[tone](paint.bold(severity))} ${paint.bold(code)} (${findings.length.toLocaleString('en-US')})`,
    ...visible.flatMap((alike) => entry(alike, showAll)),
    ...(hidden > 0 ? [paint.dim(`  and ${hidden.toLocaleString('en-US')} more; --all shows them`)] : []),
  ].join('\n');
}

/** `alike` has, for each Application, the same messages. */
function entry(alike: Group<Group<ReportedFinding>>, showAll: boolean): string[] {
  const [{ fix, file, line, app }] = alike[0];
  const names = alike.map(([found]) => found.app);
  const place = alike.length === 1 && file !== undefined && file !== app ? `  ${file}:${line}` : '';
  return [
    `  ${paint.bold(printable(showAll ? names.join(', ') : someOf(names)))}${place && paint.dim(printable(place))}`,
    ...alike[0].map(({ message }) => `    ${printable(message)}`),
    `    ${paint.green('fix:')} ${printable(fix)}`,
  ];
}

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Group<Item>[] {
  const groups = new Map<string, Item[]>();
  for (const item of items) memoize(groups, keyOf(item), (): Item[] => []).push(item);
  return [...groups.values()] as Group<Item>[];
}
