import { type Fields, mapsOf, textsOf } from './fields.js';
import type { Referrer } from './gap.js';
import { alternatives, exampleOf, globMatcher, hasWildcard } from './glob.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath } from './repo-path.js';

const VALUE_FILES: Referrer = { kind: 'value-files' };

/** A value file or a file parameter. */
export interface ValueFile {
  /** As the Application writes it. */
  written: string;
  /** The `ref` of the source that holds it, if it is not the chart's own. */
  ref?: string;
  /** Relative to the chart, or to the repository's root if it starts with a slash. */
  name: string;
  optional: boolean;
}

/** `variables` are those of Argo CD's build environment that the Application alone decides. */
export function valueFilesOf(helm: Fields, refs: string[], variables: ReadonlyMap<string, string>): ValueFile[] {
  const describe = (written: string, optional: boolean): ValueFile => {
    const ref = refs.find((candidate) => written.startsWith(`$${candidate}/`));
    const name = (ref === undefined ? written : written.slice(ref.length + 1)).replace(
      /\$(?:\{(\w+)\}|(\w+))/g,
      (whole, braced?: string, bare?: string) => variables.get(braced ?? bare ?? '') ?? whole,
    );
    return { written, ref, name, optional };
  };
  const parameters = mapsOf(helm.fileParameters).flatMap(({ path }) => textsOf(path));
  return [
    ...textsOf(helm.valueFiles).map((name) => describe(name, helm.ignoreMissingValueFiles === true)),
    ...parameters.map((name) => describe(name, false)),
  ];
}

/** Its path from the repository's root, unless it is a URL or holds a variable. */
export function valueFilePath({ name }: ValueFile, chartDir: string): string | undefined {
  if (isUrl(name) || name.includes('$')) return undefined;
  return name.startsWith('/') ? joinPath('', `.${name}`) : joinPath(chartDir, name);
}

function isUrl(name: string): boolean {
  return /^[a-z][a-z0-9+.-]*:\/\//i.test(name);
}

export function valueFileStep(file: ValueFile, chartDir: string): Step {
  const path = valueFilePath(file, chartDir);
  return {
    key: JSON.stringify(['values', path ?? [file.name, chartDir], file.optional]),
    subject: file.written,
    async read(reader) {
      if (path === undefined) await readIndirect(reader, file, chartDir);
      else if (hasWildcard(path)) await readGlob(reader, path, file.optional);
      else await reader.file({ dir: '', name: path, by: VALUE_FILES, optional: file.optional });
    },
  };
}

async function readIndirect(reader: Reader, file: ValueFile, chartDir: string): Promise<void> {
  // helm-secrets names local files as `secrets://file` or `secrets+age-import://key?file`.
  const secret = /^secrets(?:\+[\w-]+)?:\/\/(?:.*\?)?([^/].*)$/.exec(file.name)?.[1];
  if (secret !== undefined && !secret.includes('://')) {
    await reader.file({ dir: chartDir, name: secret, by: VALUE_FILES, optional: true });
  } else if (isUrl(file.name)) {
    reader.remote(file.name);
  } else if (/^\$(?!\{?ARGOCD_)[\w-]+\//.test(file.name)) {
    reader.gap({ kind: 'unknown-ref', valueFile: file.written });
  } else {
    reader.gap({ kind: 'variable', valueFile: file.written });
  }
}

async function readGlob(reader: Reader, pattern: string, optional: boolean): Promise<void> {
  let found = 0;
  for (const choice of alternatives(pattern)) {
    const segments = choice.split('/');
    const fixed = segments.slice(0, Math.max(0, segments.findIndex(hasWildcard)));
    const rest = segments.slice(fixed.length);
    const dir = await reader.directory({ dir: '', name: fixed.join('/'), by: VALUE_FILES, optional: true });
    if (dir === undefined) continue;
    found += await expand(reader, dir, rest, new Set());
    reader.example(childOf(dir, exampleOf(rest.join('/'))), 'future');
    // The annotation's own patterns can say the same, unless they would have to cross directories or negate.
    reader.watch(/\*\*|\[!/.test(choice) ? dir : childOf(dir, rest.join('/')));
  }
  if (found === 0 && !optional) reader.gap({ kind: 'no-value-file', pattern });
}

/** Takes the matching files as inputs, and counts them. */
async function expand(reader: Reader, dir: string, segments: string[], seen: Set<string>): Promise<number> {
  const [segment, ...rest] = segments;
  if (segment === undefined || seen.size === seen.add(`${segments.length}\0${dir}`).size) return 0;
  const anyDepth = segment === '**';
  let count = anyDepth ? await expand(reader, dir, rest.length > 0 ? rest : ['*'], new Set()) : 0;
  const candidates = reader.tree.namesIn(dir, segment.replace(/[*?[\\].*/s, ''));
  for (const name of candidates.filter(globMatcher(segment, 'path'))) {
    const wanted = anyDepth || rest.length > 0 ? 'directory' : 'file';
    const { kind } = await reader.tree.resolve(childOf(dir, name));
    if (kind === (wanted === 'file' ? 'directory' : 'file')) continue;
    const found = await reader.locate({ dir, name, by: VALUE_FILES, optional: true });
    if (!found) continue;
    if (found.links.length > 0) reader.watch(found.path);
    if (wanted === 'file') reader.example(found.path, 'read');
    count += wanted === 'file' ? 1 : await expand(reader, found.path, anyDepth ? segments : rest, seen);
  }
  return count;
}
