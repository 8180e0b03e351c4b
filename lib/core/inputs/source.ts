import { directoryStep } from './directory.js';
import { firstMapParser } from './fields.js';
import { chartStep } from './helm-chart.js';
import { KUSTOMIZATION_NAMES } from './kustomization.js';
import { readKustomizeSource } from './kustomize-source.js';
import { namesOnly } from './names-only.js';
import type { Reader } from './reading.js';
import { childOf, joinPath, nameOf, parentOf, type SourceDir } from './repo-path.js';
import { type SourceOptions, TOOLS, type Tool, withOverride } from './source-options.js';
import { fieldWithCommit, type Variables } from './variables.js';

/** How a source is rendered. */
export interface Rendering {
  dir: SourceDir;
  tool: Tool;
  /** After the overrides in Git. */
  options: SourceOptions;
  /** The `.argocd-source` files. */
  overrides: string[];
}

const OVERRIDE = firstMapParser('override/2', (map) => ({
  fields: namesOnly(map),
  rendersCommit: fieldWithCommit(map),
}));

/**
 * Starts on a source as Argo CD's repo server does. A chart's values are left to the caller, since other sources may
 * hold them.
 */
export async function readSource(
  reader: Reader,
  path: string,
  written: SourceOptions,
  variables: Variables,
): Promise<Rendering | undefined> {
  const real = await reader.directory({ dir: '', name: path, by: { kind: 'source-path' } });
  if (real === undefined) return undefined;
  const dir = { real, written: joinPath('', path) };

  let options = written;
  const overrides: string[] = [];
  for (const name of ['.argocd-source.yaml', `.argocd-source-${variables.get('ARGOCD_APP_NAME')}.yaml`]) {
    // Image Updater and others create these without a pull request, so they count before they exist.
    const found = await reader.locate({ dir: real, name, by: { kind: 'overrides' }, optional: true });
    if (found?.kind !== 'file') continue;
    reader.input(found.path, 'read', 'yaml');
    const { fields = {}, rendersCommit } = (await reader.parsed(found.path, OVERRIDE)) ?? {};
    options = withOverride(options, fields);
    if (rendersCommit) reader.gap({ kind: 'renders-commit', field: `${rendersCommit} of ${found.path}` });
    overrides.push(found.path);
  }

  // Argo CD walks the directory to detect a tool and to list manifests, and its walk does not enter a symlink.
  const isWalked = !(await isSymlink(reader, dir.written));
  const tool = TOOLS.find((key) => options[key]) ?? (isWalked ? await detectTool(reader, real) : 'directory');
  if (tool === 'kustomize') await readKustomizeSource(reader, dir, options.kustomize ?? {});
  if (tool === 'helm') reader.follow(chartStep(real));
  if (tool === 'directory' && isWalked) reader.follow(directoryStep(dir, options.directory ?? {}, variables));
  if (tool === 'directory' && !isWalked) reader.gap({ kind: 'linked-source', link: dir.written, dir: real });
  if (tool === 'plugin') {
    reader.watch(real);
    await reader.anyNewFile(childOf(real, 'new.yaml'));
    reader.gap({ kind: 'plugin', dir: real });
  }
  return { dir, tool, options, overrides };
}

async function isSymlink({ tree }: Reader, path: string): Promise<boolean> {
  return (await tree.kindOf(childOf((await tree.resolve(parentOf(path))).path, nameOf(path)))) === 'symlink';
}

/** The last name that marks a tool decides, so a kustomization wins over `Chart.yaml`. */
async function detectTool(reader: Reader, dir: string): Promise<Tool> {
  let mark: string | undefined;
  for (const name of await reader.tree.namesIn(dir, '', true)) {
    const isMark = KUSTOMIZATION_NAMES.includes(name) || name.endsWith('Chart.yaml');
    if (isMark && (await reader.tree.kindOf(childOf(dir, name))) !== 'directory') mark = name;
  }
  if (mark !== undefined && KUSTOMIZATION_NAMES.includes(mark)) return 'kustomize';
  // A new one would change the tool.
  reader.input(childOf(dir, 'kustomization.yaml'), 'future');
  if (mark !== undefined) return 'helm';
  reader.input(childOf(dir, 'Chart.yaml'), 'future');
  return 'directory';
}
