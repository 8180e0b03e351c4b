// Reads the settings from environment variables, which flags and the construct's props also become.

import { InputError } from '../common/errors.js';
import { baseUrlProblem, normalBaseUrl } from '../common/http.js';
import { INSTALLATION_NAME } from '../common/names.js';
import { parseSelector } from '../common/selector.js';
import { type CHOICES, choiceFault, DEFAULT_SETTINGS, SETTING_VARIABLES, type Settings } from '../common/settings.js';
import { ignoreProblem, parseIgnore } from '../watch/ignore.js';

type Environment = Record<string, string | undefined>;
type Parsed<T> = { value: T } | { problem: string };

const NAMESPACE = /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/;
const LONGEST_RETENTION_DAYS = 3650;

const READERS: { [Name in keyof Settings]-?: (text: string) => Parsed<NonNullable<Settings[Name]>> } = {
  installation: (text) =>
    INSTALLATION_NAME.pattern.test(text) ? { value: text } : wrong(text, INSTALLATION_NAME.form),
  defaultMode: (text) => readChoice('defaultMode', text),
  defaultPaths: (text) => readChoice('defaultPaths', text),
  defaultOnDrift: (text) => readChoice('defaultOnDrift', text),
  namespaces(text) {
    const names = [...new Set(text.split(',').map((name) => name.trim()))].filter(Boolean);
    const valid = names.length > 0 && names.every((name) => NAMESPACE.test(name));
    return valid ? { value: names } : wrong(text, 'namespace names with commas between them, and no wildcards');
  },
  argocdNamespace: (text) => (NAMESPACE.test(text) ? { value: text } : wrong(text, 'the name of one namespace')),
  selector(text) {
    const parsed = parseSelector(text);
    return 'error' in parsed ? { problem: `is not a label selector: ${parsed.error}` } : { value: text };
  },
  ignore(text) {
    const patterns = parseIgnore(text);
    const problem = ignoreProblem(patterns);
    return problem ? { problem: `cannot be used: ${problem}` } : { value: patterns };
  },
  githubServerUrl: readUrl,
  dryRun: readFlag,
  commitStatus: readFlag,
  applicationSets: readFlag,
  pullRequests: readFlag,
  publicDiffs: readFlag,
  logRetentionDays: (text) =>
    /^[1-9]\d*$/.test(text) && Number(text) <= LONGEST_RETENTION_DAYS
      ? { value: Number(text) }
      : wrong(text, `a whole number of days from 1 to ${LONGEST_RETENTION_DAYS}`),
};

/** A variable that is unset or blank gives the default. Every fault is reported, in one `InputError`. */
export function settingsFromEnvironment(env: Environment): Settings {
  const settings = structuredClone(DEFAULT_SETTINGS);
  const problems: string[] = [];
  for (const name of Object.keys(READERS) as (keyof Settings)[]) {
    const variable = SETTING_VARIABLES[name];
    const text = env[variable]?.trim();
    if (!text) continue;
    const parsed = READERS[name](text);
    if ('problem' in parsed) problems.push(`${variable} ${parsed.problem}`);
    else Object.assign(settings, { [name]: parsed.value });
  }
  if (problems.length > 0) throw new InputError(problems.join('\n'));
  return settings;
}

/** `GITHUB_API_URL`, or else the address at which the GitHub of `GITHUB_SERVER_URL` serves its API. */
export function githubApiUrl(env: Environment): string {
  const given = urlVariable(env, 'GITHUB_API_URL');
  if (given) return given;
  const server = urlVariable(env, SETTING_VARIABLES.githubServerUrl) ?? DEFAULT_SETTINGS.githubServerUrl;
  const { hostname } = new URL(server);
  if (hostname === 'github.com' || hostname === 'www.github.com') return 'https://api.github.com';
  return hostname.endsWith('.ghe.com') ? `https://api.${hostname}` : `${server}/api/v3`;
}

function urlVariable(env: Environment, variable: string): string | undefined {
  const text = env[variable]?.trim();
  if (!text) return undefined;
  const parsed = readUrl(text);
  if ('problem' in parsed) throw new InputError(`${variable} ${parsed.problem}`);
  return parsed.value;
}

function readUrl(text: string): Parsed<string> {
  const problem = baseUrlProblem(text);
  return problem ? { problem: `${problem}.` } : { value: normalBaseUrl(text) };
}

function readFlag(text: string): Parsed<boolean> {
  if (/^(?:true|1)$/i.test(text)) return { value: true };
  return /^(?:false|0)$/i.test(text) ? { value: false } : wrong(text, 'true or false');
}

function readChoice<Name extends keyof typeof CHOICES>(name: Name, text: string): Parsed<Settings[Name]> {
  const fault = choiceFault(name, text);
  return fault ? { problem: `is ${quoted(text)}, but ${fault}` } : { value: text as Settings[Name] };
}

function wrong(text: string, expected: string): { problem: string } {
  return { problem: `is ${quoted(text)}, but must be ${expected}.` };
}

function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 100));
}
