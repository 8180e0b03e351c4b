// `pathgate check`: asks the running installation to prove each link, and prints what it says.

import { InputError } from '../common/errors.js';
import { installationNameFault } from '../common/names.js';
import { plural, printable } from '../common/text.js';
import { isBroken, type Link, merged, type Proof } from '../gate/links/link.js';
import { settingsFrom } from './options.js';
import { fixLine, printBlocks } from './output/blocks.js';
import { paint, printJson } from './output/terminal.js';

export interface CheckOptions {
  installation?: string;
  /** Of a running `serve`. */
  url?: string;
  json?: boolean;
}

export interface CheckResult {
  /** No link is broken. Some may be `unknown`. */
  passed: boolean;
  broken: Link[];
  links: Link[];
}

const TONES = { ok: 'green', unknown: 'yellow', broken: 'red' } as const;
/** The worst comes last, next to the prompt. */
const OUTCOMES = Object.keys(TONES);

/** Prints the links. The exit status is left to the caller. */
export async function runCheck(options: CheckOptions): Promise<CheckResult> {
  const links = worstOfEach(merged(await proofsOf(options)));
  const broken = links.filter(isBroken);
  const result = { passed: broken.length === 0, broken, links };
  if (options.json) printJson({ passed: result.passed, links });
  else printBlocks(linkLines(links), [verdict(links)]);
  return result;
}

async function proofsOf(options: CheckOptions): Promise<[string, Proof[]][]> {
  if (options.url !== undefined) {
    const { checkServe } = await import('../hosts/serve/check.js');
    return [['serve', await checkServe(options.url, process.env.GITHUB_WEBHOOK_SECRET)]];
  }
  const { installation } = settingsFrom(options);
  const fault = installationNameFault(installation);
  if (fault) throw new InputError(`--installation ${fault}.`);
  return (await import('../hosts/aws/check.js')).checkFunctions(installation);
}

/** A link that fails anywhere is not also shown as holding, and one that holds takes one line. */
function worstOfEach(links: Link[]): Link[] {
  const rank = ({ outcome }: Link): number => OUTCOMES.indexOf(outcome);
  const codes = new Set(links.map(({ link }) => link));
  const shown = [...codes].flatMap((code) => {
    const all = links.filter(({ link }) => link === code);
    const [first] = all;
    if (!first || all.some(rank)) return all.filter(rank);
    const message = [...new Set(all.map((one) => one.message))].join('; ');
    return { ...first, message, where: [...new Set(all.flatMap(({ where }) => where))] };
  });
  return shown.sort((a, b) => rank(a) - rank(b));
}

function linkLines(links: Link[]): string[] {
  const width = Math.max(...links.map(({ link }) => printable(link).length));
  const indent = ' '.repeat('unknown'.length + width + 4);
  return links.flatMap(({ link, outcome, where, message, fix }) => {
    const place = outcome === 'ok' || where[0] === 'serve' ? '' : `${where.join(', ')}: `;
    const lead = `${paint[TONES[outcome]](outcome.padEnd('unknown'.length))}  ${paint.bold(printable(link).padEnd(width))}`;
    return [`${lead}  ${printable(place + message)}`, ...(fix && outcome !== 'ok' ? [indent + fixLine({ fix })] : [])];
  });
}

function verdict(links: Link[]): string {
  const codes = (outcome: Link['outcome']): string[] => [
    ...new Set(links.filter((one) => one.outcome === outcome).map(({ link }) => printable(link))),
  ];
  const [broken, unknown] = [codes('broken'), codes('unknown')];
  const doubt = unknown[0] ? ` Not proved: ${unknown.join(', ')}.` : '';
  if (broken[0]) return paint.red(`Broken: ${broken.join(', ')}.${doubt}`);
  return unknown[0]
    ? paint.yellow(`No link is known to be broken.${doubt}`)
    : paint.green(`All ${plural(links.length, 'link')} hold.`);
}
