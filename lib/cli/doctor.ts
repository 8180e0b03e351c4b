import { type ReportedFinding, type Severity, someOf } from '../analysis/doctor/finding.js';
import { checkFleet, type FleetCheck } from '../analysis/doctor/fleet.js';
import { memoize } from '../common/collections.js';
import { InputError } from '../common/errors.js';
import { plural, printable } from '../common/text.js';
import { fleetOrigin } from './fleet.js';
import { type HelmFlags, type SettingsOptions, settingsFrom } from './options.js';
import { coverageLines, fixLine } from './output/blocks.js';
import { paint, printJson, type Tone, warn } from './output/terminal.js';
import { openSnapshots } from './snapshots.js';

export interface DoctorOptions extends HelmFlags, SettingsOptions {
  apps?: string;
  repo?: string;
  all?: boolean;
  json?: boolean;
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const settings = settingsFrom(options);
  const { snapshots, close } = await openSnapshots(options.repo);
  try {
    const origin = await fleetOrigin(options, 'as written');
    const check = await checkFleet(origin, settings, snapshots);
    const { findings, waived, failure, coverage, applications, setsLeftOut } = check;
    const opening =
      coverage.total > 0
        ? [
            ...coverageLines(coverage, options.all === true, 'path' in origin ? ' once the guard is installed' : ''),
            '',
            '',
          ]
        : [];
    // What was skipped is often why nothing is left.
    if (!failure || findings.length > 0) {
      if (options.json)
        printJson({ coverage, findings, ...(setsLeftOut[0] && { setsLeftOut }), ...(waived.length > 0 && { waived }) });
      else process.stdout.write(opening.join('\n') + report(check, options.all === true));
    }
    if (failure) throw new InputError(failure);
    // JSON usually goes to a file or a program.
    if (options.json && (setsLeftOut[0] || applications === 0)) warn(summaryOf(check));
    if (findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
  } finally {
    await close();
  }
}

const STYLES: Record<Severity, { tone: Tone; shown: number }> = {
  error: { tone: 'red', shown: 20 },
  warning: { tone: 'yellow', shown: 5 },
  info: { tone: 'cyan', shown: 3 },
};

/** A section for each code. Applications with the same finding share an entry, entries share a fix, and long sections are cut. */
export function report(check: FleetCheck, showAll: boolean): string {
  const { findings, waived, setsLeftOut, failure } = check;
  const sections = groupBy(findings, ({ code }) => code).map((group) => section(group, showAll));
  if (waived.length > 0 && showAll) sections.push(waivedSection(waived));
  const hasFailed = failure || findings.some(({ severity }) => severity === 'error');
  const summary = paint[hasFailed ? 'red' : setsLeftOut[0] ? 'yellow' : 'green'](summaryOf(check));
  return `${[...sections, summary].join('\n\n')}\n`;
}

function summaryOf({ findings, waived, applications, setsLeftOut }: FleetCheck): string {
  const count = (severity: Severity): number => findings.filter((found) => found.severity === severity).length;
  const counts = [plural(count('error'), 'error'), plural(count('warning'), 'warning'), plural(count('info'), 'note')];
  if (waived.length > 0) counts.push(`${waived.length.toLocaleString('en-US')} waived`);
  const result = findings.length + waived.length === 0 ? 'no findings' : counts.join(', ');
  const sets = `${plural(setsLeftOut.length, 'ApplicationSet')} (${printable(someOf(setsLeftOut))})`;
  const leftOut = setsLeftOut[0] ? ` Left out Applications of ${sets}.` : '';
  return `Checked ${plural(applications, 'Application')}: ${result}.${leftOut}`;
}

function waivedSection(waived: ReportedFinding[]): string {
  const lines = waived.map(({ app, code, message }) => paint.dim(printable(`  ${app} ${code}: ${message}`)));
  return [`${paint.bold('waived')} (${waived.length.toLocaleString('en-US')})`, ...lines].join('\n');
}

type Group<Item> = [Item, ...Item[]];

function section(findings: Group<ReportedFinding>, showAll: boolean): string {
  const [{ severity, code }] = findings;
  const { tone, shown } = STYLES[severity];
  const withOneFix = groupBy(findings, ({ app, file, line, fix }) => [app, file, line, fix].join('\0'));
  const entries = groupBy(withOneFix, (own) => [own[0].fix, ...own.map(({ message }) => message)].join('\0'));
  const visible = showAll ? entries : entries.slice(0, shown);
  const hidden = findings.length - visible.flat(2).length;
  return [
    `${paint[tone](paint.bold(severity))} ${paint.bold(code)} (${findings.length.toLocaleString('en-US')})`,
    ...groupBy(visible, (alike) => alike[0][0].fix).flatMap((withFix) => [
      ...withFix.flatMap((alike) => entry(alike, showAll)),
      `    ${fixLine(withFix[0][0][0])}`,
    ]),
    ...(hidden > 0 ? [paint.dim(`  and ${hidden.toLocaleString('en-US')} more; --all shows them`)] : []),
  ].join('\n');
}

/** `alike` has, for each Application, the same messages. */
function entry(alike: Group<Group<ReportedFinding>>, showAll: boolean): string[] {
  const listed = (texts: string[]): string => printable(showAll ? texts.join(', ') : someOf(texts));
  const names = alike.map(([{ app, file, line }]) => (app === file ? `${file}:${line}` : app));
  const places = alike.flatMap(([{ app, file, line }]) =>
    file === undefined || app === file ? [] : `${file}:${line}`,
  );
  return [
    `  ${paint.bold(listed(names))}${places.length > 0 ? paint.dim(`  ${listed(places)}`) : ''}`,
    ...alike[0].flatMap((found) => messagesOf(found, showAll)).map((message) => `    ${printable(message)}`),
  ];
}

/** An ApplicationSet's finding sums up those of its Applications. */
function messagesOf({ message, applications = [] }: ReportedFinding, showAll: boolean): string[] {
  if (applications.length < 2) return [message];
  if (showAll) return applications.map((one) => `${one.app}: ${one.message}`);
  return applications.every((one) => message.endsWith(one.message)) ? [message] : [message, '--all shows each.'];
}

function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Group<Item>[] {
  const groups = new Map<string, Item[]>();
  for (const item of items) memoize(groups, keyOf(item), (): Item[] => []).push(item);
  return [...groups.values()] as Group<Item>[];
}
