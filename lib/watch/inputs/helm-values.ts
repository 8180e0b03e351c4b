import { stepsOfPath } from './file-tree.js';
import type { Referrer } from './gaps.js';
import { alternatives, exampleOf, globMatcher, hasWildcard } from './globs.js';
import type { Reader, Step, Use } from './reading.js';
import { childOf, joinPath, type SourceDir } from './repo-path.js';
import type { OptionsOf } from './source-options.js';
import { expand, type Variables } from './variables.js';

const VALUE_FILES: Referrer = { kind: 'value-files' };

/** A value file or a file parameter. */
export interface ValueFile {
  /** As the Application writes it. */
  written: string;
  /** The `ref` of the source that holds it, if it is not the chart's own. */
  ref?: string;
  /** Relative to the chart, or to the repository's root if it starts with a slash. */
  name: string;
  /** `variable` is a glob in place of a name that depends on the commit. */
  form: 'name' | 'glob' | 'variable' | 'url' | 'unknown-ref';
  optional: boolean;
  /** A file parameter is taken as text. */
  use: Use;
}

/** There are no `refs` where the Application has no list of sources. */
export function valueFilesOf(helm: OptionsOf<'helm'>, refs: string[] | undefined, variables: Variables): ValueFile[] {
  const describe = (written: string, use: Use, optional: boolean): ValueFile => {
    const ref = refs?.find((candidate) => written.startsWith(`$${candidate}/`));
    const { text: name, isKnown } = expand(ref === undefined ? written : written.slice(ref.length + 1), variables);
    const file = { written, ref, name, optional, use };
    // Without a list of sources, `$values` is a variable with no value.
    if (ref === undefined && refs && looksLikeRef(written)) return { ...file, form: 'unknown-ref' };
    if (/^[a-z][a-z0-9+.-]*:\/\//i.test(name)) return { ...file, form: 'url' };
    if (!isKnown) return { ...file, form: 'variable', optional: true };
    return { ...file, form: use === 'yaml' && hasWildcard(name) ? 'glob' : 'name' };
  };
  return [
    ...(helm.valueFiles ?? []).map((name) => describe(name, 'yaml', helm.ignoreMissingValueFiles === true)),
    ...(helm.fileParameters ?? []).flatMap(({ path }) => (path ? describe(path, 'text', false) : [])),
  ];
}

function looksLikeRef(written: string): boolean {
  return /^\$(?!ARGOCD_)[\w-]+\//.test(written);
}

/** Its path or pattern from the repository's root, if it has one. */
export function valueFilePath({ name, form }: ValueFile, chartDir: SourceDir): string | undefined {
  if (form === 'url' || form === 'unknown-ref') return undefined;
  return name.startsWith('/') ? joinPath('', `.${name}`) : joinPath(chartDir.written, name);
}

export function valueFileStep(file: ValueFile, chartDir: SourceDir): Step {
  const path = valueFilePath(file, chartDir);
  return {
    key: JSON.stringify(['values', path ?? chartDir, file]),
    subject: file.written,
    async read(reader) {
      if (file.form === 'variable') reader.gap({ kind: 'variable', valueFile: file.written });
      if (path === undefined) await readIndirect(reader, file, chartDir.real);
      else if (file.form === 'name') await readNamed(reader, file, await reader.delinked(path));
      else await readGlob(reader, path, file.optional);
    },
  };
}

async function readNamed(reader: Reader, { written, ref, optional, use }: ValueFile, path: string): Promise<void> {
  const lacksRef = ref === undefined && looksLikeRef(written) && (await reader.tree.resolve(path)).kind === 'missing';
  if (lacksRef && !optional) reader.gap({ kind: 'unknown-ref', valueFile: written });
  else await reader.file({ dir: '', name: path, by: VALUE_FILES, optional, use });
}

async function readIndirect(reader: Reader, file: ValueFile, chartDir: string): Promise<void> {
  if (file.form === 'unknown-ref') return reader.gap({ kind: 'unknown-ref', valueFile: file.written });
  // helm-secrets names local files as `secrets://file` or `secrets+age-import://key?file`.
  const secret = /^secrets(?:\+[\w-]+)?:\/\/(?:.*\?)?([^/].*)$/s.exec(file.name)?.[1];
  if (secret === undefined || secret.includes('://')) reader.remote(file.name);
  else await reader.file({ dir: chartDir, name: secret, by: VALUE_FILES, optional: true });
}

async function readGlob(reader: Reader, pattern: string, optional: boolean): Promise<void> {
  reader.tree.budget.spend(stepsOfPath(pattern));
  let found = 0;
  for (const choice of alternatives(pattern, reader.tree.budget.spend)) {
    const fixed = choice.split('/');
    const rest = fixed.splice(fixed.findIndex(hasWildcard));
    const name = fixed.join('/');
    const { kind, path: dir, links } = await reader.tree.resolve(name);
    for (const link of links) reader.input(link);
    if (kind !== 'missing' && kind !== 'directory') {
      // This notes why the directory cannot be listed. The lack of matches is then not reported as well.
      await reader.directory({ dir: '', name, by: VALUE_FILES });
      found += 1;
      continue;
    }
    found += await takeMatches(reader, dir, rest, new Set());
    await reader.anyNewFile(childOf(dir, exampleOf(rest.join('/'))));
    // The annotation's own patterns can say the same, unless they would have to cross directories or negate.
    reader.watch(/\*\*|\[!/.test(choice) ? dir : childOf(dir, rest.join('/')));
  }
  if (found === 0 && !optional) reader.gap({ kind: 'no-value-file', pattern });
}

/** Takes the matching files as inputs, and counts them. */
async function takeMatches(reader: Reader, dir: string, segments: string[], seen: Set<string>): Promise<number> {
  const [segment, ...rest] = segments;
  if (segment === undefined || seen.size === seen.add(`${segments.length}\0${dir}`).size) return 0;
  const anyDepth = segment === '**';
  let count = anyDepth ? await takeMatches(reader, dir, rest.length > 0 ? rest : ['*'], new Set()) : 0;
  const isLast = !anyDepth && rest.length === 0;
  const candidates = await reader.tree.namesIn(dir, segment.replace(/[*?[\\].*/s, ''), isLast);
  for (const name of candidates.filter(globMatcher(segment, reader.tree.budget.spend))) {
    const wanted = isLast ? 'file' : 'directory';
    const { kind } = await reader.tree.resolve(childOf(dir, name));
    if (kind === (wanted === 'file' ? 'directory' : 'file')) continue;
    const found = await reader.locate({ dir, name, by: VALUE_FILES, optional: true });
    if (!found) continue;
    if (found.links.length > 0) reader.watch(found.path);
    if (wanted === 'file') reader.example(found.path, 'read', 'yaml');
    count += wanted === 'file' ? 1 : await takeMatches(reader, found.path, anyDepth ? segments : rest, seen);
  }
  return count;
}
