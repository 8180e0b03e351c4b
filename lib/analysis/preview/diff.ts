// The line diff of each changed resource, without secrets and within bounds on size and time.
import { setImmediate as giveWay } from 'node:timers/promises';
import { structuredPatch } from 'diff';
import { dump } from 'js-yaml';
import type { Resource } from '../../argocd/api.js';
import { hiding, withoutUrlSecrets } from '../../common/redact.js';
import { printable } from '../../common/text.js';
import { isPlainObject } from '../../common/values.js';
import { COMMENT_CHARACTERS, cutTo, withoutFences } from '../affected/markdown.js';
import type { ResourceChange, Versions } from './changes.js';

export interface ResourceDiff extends Pick<ResourceChange, 'name' | 'change'> {
  /** The first of `count` lines, safe inside a fence. Absent if it was too large to compare. */
  diff?: { lines: string[]; count: number };
}

/** No comment has room for more. */
const MOST_RESOURCES = 200;
const LONGEST_LINE = 500;
const CONTEXT_LINES = 3;
/** As JSON. Kubernetes stores nothing much larger. */
const LARGEST_RESOURCE = 1024 * 1024;
/** Each level indents all that lies below it. */
const DEEPEST = 40;
/** `serve` answers no webhook during one diff. */
const RESOURCE_MS = 500;
const APPLICATION_MS = 3000;

const HIDDEN = '(hidden)';
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Of the first of `changes`, as many as there is time for. The values of `spec` and of a child's are hidden. */
export async function diffsOf(changes: Versions[], spec: unknown): Promise<ResourceDiff[]> {
  const diffs: ResourceDiff[] = [];
  const hideOwn = hiding(spec);
  let spent = 0;
  for (const { name, change, isChild, before, after } of changes.slice(0, MOST_RESOURCES)) {
    if (spent > APPLICATION_MS) break;
    const start = performance.now();
    const hideChild = hiding(isChild && [before?.spec, after?.spec]);
    const lines = linesBetween(before, after, (line) => withoutUrlSecrets(hideOwn(hideChild(line))));
    diffs.push({ name, change, diff: lines && { lines: firstLines(lines, COMMENT_CHARACTERS), count: lines.length } });
    spent += performance.now() - start;
    await giveWay();
  }
  return diffs;
}

export function firstLines(lines: string[], characters: number): string[] {
  let used = 0;
  const end = lines.findIndex((line) => {
    used += line.length + 1;
    return used > characters;
  });
  return end < 0 ? lines : lines.slice(0, end);
}

function linesBetween(
  before: Resource | undefined,
  after: Resource | undefined,
  hide: (line: string) => string,
): string[] | undefined {
  const [was, is] = [asYaml(before), asYaml(after)];
  if (was === undefined || is === undefined) return undefined;
  const patch = structuredPatch('', '', was, is, '', '', { context: CONTEXT_LINES, timeout: RESOURCE_MS });
  const lines = patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines: own }) => [
    `@@ -${oldLines && oldStart},${oldLines} +${newLines && newStart},${newLines} @@`,
    ...own.map(hide),
  ]);
  return lines?.map(inert);
}

function inert(line: string): string {
  return cutTo(withoutFences(printable(cutTo(line, LONGEST_LINE))), LONGEST_LINE);
}

/** Undefined if it is too large. */
function asYaml(manifest: Resource | undefined): string | undefined {
  if (!manifest) return '';
  if (JSON.stringify(manifest).length > LARGEST_RESOURCE) return undefined;
  return dump(shown(manifest, 0), { sortKeys: true, lineWidth: -1, noRefs: true });
}

/** Argo CD masks only a Secret that is a manifest of its own, and not one that another resource holds. */
function shown(value: unknown, depth: number, isSecret = false): unknown {
  // With a tab or a carriage return, YAML would put a whole file on one line.
  if (typeof value === 'string') return value.includes('\n') ? value.split('\n').map(printable).join('\n') : value;
  if (typeof value !== 'object' || value === null) return value;
  if (depth > DEEPEST) return HIDDEN;
  if (!isPlainObject(value)) return Object.values(value).map((item) => shown(item, depth + 1, isSecret));
  const field = (key: string, inner: unknown): unknown => {
    if (key === LAST_APPLIED) return HIDDEN;
    if ((isSecret || value.kind === 'Secret') && (key === 'data' || key === 'stringData')) return keysOnly(inner);
    return shown(inner, depth + 1, value.kind === 'SecretList' && key === 'items');
  };
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, field(key, inner)]));
}

function keysOnly(data: unknown): unknown {
  return isPlainObject(data) ? Object.fromEntries(Object.keys(data).map((key) => [key, HIDDEN])) : HIDDEN;
}
