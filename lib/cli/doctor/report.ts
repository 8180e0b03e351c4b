import { type Finding, type Severity, someOf } from '../../core/doctor/finding.js';
import { remember } from '../../core/doctor/remember.js';
import { paint, plural, printable, type Tone } from '../terminal.js';

const STYLES: Record<Severity, { rank: number; tone: Tone; shown: number }> = {
  error: { rank: 0, tone: 'red', shown: 20 },
  warning: { rank: 1, tone: 'yellow', shown: 5 },
  info: { rank: 2, tone: 'cyan', shown: 3 },
};

/** The gravest first, then by code and by Application. */
export function inOrder(findings: Finding[]): Finding[] {
  const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
  return findings.toSorted(
    (a, b) => STYLES[a.severity].rank - STYLES[b.severity].rank || compare(a.code, b.code) || compare(a.app, b.app),
  );
}

/** A section for each code. Applications with the same finding share an entry, and long sections are cut. */
export function report(findings: Finding[], applications: number, showAll: boolean): string {
  const sections = groupBy(findings, ({ code }) => code).map((group) => section(group, showAll));
  const count = (severity: Severity): number => findings.filter((found) => found.severity === severity).length;
  const counts = [plural(count('error'), 'error'), plural(count('warning'), 'warning'), plural(count('info'), 'note')];
  const summary = `Checked ${plural(applications, 'Application')}: ${findings.length === 0 ? 'no findings' : counts.join(', ')}.`;
  return `${[...sections, paint[count('error') > 0 ? 'red' : 'green'](summary)].join('\n\n')}\n`;
}

type Group = [Finding, ...Finding[]];

function section(findings: Group, showAll: boolean): string {
  const [{ severity, code }] = findings;
  const { tone, shown } = STYLES[severity];
  const entries = groupBy(findings, ({ message, fix }) => `${message}\0${fix}`);
  const visible = showAll ? entries : entries.slice(0, shown);
  const hidden = findings.length - visible.flat().length;
  return [
    `${paint[tone](paint.bold(severity))} ${paint.bold(code)} (${findings.length.toLocaleString('en-US')})`,
    ...visible.flatMap((group) => entry(group, showAll)),
    ...(hidden > 0 ? [paint.dim(`  and ${hidden.toLocaleString('en-US')} more; --all shows them`)] : []),
  ].join('\n');
}

function entry(group: Group, showAll: boolean): string[] {
  const [{ message, fix, file, line, app }] = group;
  const names = group.map((found) => found.app);
  const place = group.length === 1 && file !== undefined && file !== app ? `  ${file}:${line}` : '';
  return [
    `  ${paint.bold(printable(showAll ? names.join(', ') : someOf(names)))}${place && paint.dim(printable(place))}`,
    `    ${printable(message)}`,
    `    ${paint.green('fix:')} ${printable(fix)}`,
  ];
}

function groupBy(findings: Finding[], keyOf: (finding: Finding) => string): Group[] {
  const groups = new Map<string, Finding[]>();
  for (const finding of findings) remember(groups, keyOf(finding), () => []).push(finding);
  return [...groups.values()] as Group[];
}
