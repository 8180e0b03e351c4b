import { isPattern, pathMatches } from '../watch/paths.js';
import { exampleOf } from './glob.js';
import { isRemote, type Origin } from './kustomization.js';
import { include, kustomizationStep, pathsOf, readFiles } from './kustomize.js';
import type { Reader } from './reading.js';
import { childOf, joinPath, type SourceDir } from './repo-path.js';
import type { OptionsOf } from './source-options.js';

const KUSTOMIZATION = 'kustomization.yaml';

/** The source's kustomization, and what `spec.source.kustomize` adds to it. */
export async function readKustomizeSource(
  reader: Reader,
  dir: SourceDir,
  options: OptionsOf<'kustomize'>,
): Promise<void> {
  const origin: Origin = { reader, dir: dir.real, by: { kind: 'source-options' } };
  reader.follow(kustomizationStep(dir.real));
  for (const name of options.components ?? []) {
    if (options.ignoreMissingComponents && !(await exists({ ...origin, dir: dir.written }, name))) continue;
    if (isPattern(name) && !(await isRemote(origin, name))) await includeMatches(origin, name);
    else await include(origin, name);
  }
  await readFiles(origin, pathsOf(options.patches), 'yaml');
}

/** Argo CD looks for the very name, from the path as it is written, and so drops patterns and URLs too. */
async function exists(origin: Origin, name: string): Promise<boolean> {
  const { kind } = await origin.reader.tree.resolve(joinPath(origin.dir, name));
  if (kind === 'outside' || (kind === 'missing' && (isPattern(name) || (await isRemote(origin, name))))) return false;
  return (await origin.reader.directory({ ...origin, name }, KUSTOMIZATION)) !== undefined;
}

/** Argo CD runs `kustomize edit add component`, which expands Go's globs. */
async function includeMatches(origin: Origin, pattern: string): Promise<void> {
  const { reader, by } = origin;
  const segments = pattern.replace(/\/+$/, '').replace(/\*+/g, '*').split('/');
  const rest = segments.splice(segments.findIndex(isPattern));
  const base = await reader.directory({ ...origin, name: segments.join('/') });
  if (base === undefined) return;

  let matches = [base];
  for (const [index, segment] of rest.entries()) {
    const hidesDotted = index === rest.length - 1 && !segment.startsWith('.');
    const isMatch = (name: string): boolean => pathMatches(segment, name) && !(hidesDotted && name.startsWith('.'));
    const below = matches.map(async (parent) => {
      const names = await reader.tree.namesIn((await reader.tree.resolve(parent)).path);
      return (isPattern(segment) ? names.filter(isMatch) : names.filter((name) => name === segment)).map((name) =>
        childOf(parent, name),
      );
    });
    matches = (await Promise.all(below)).flat();
  }
  const whole = childOf(base, rest.join('/'));
  if (matches.length === 0) reader.gap({ kind: 'missing', by, name: pattern, path: whole });
  for (const name of matches) {
    const component = await reader.directory({ dir: '', name, by });
    if (component !== undefined) reader.follow(kustomizationStep(component));
  }
  await reader.anyNewFile(childOf(base, `${exampleOf(rest.join('/'))}/${KUSTOMIZATION}`));
  // In the annotation, a pattern that matches a directory does not match its files.
  reader.watch(rest.join('/') === '*' && base !== '' ? base : `${whole}/*`);
}
