import type { Source } from '../argocd/application.js';
import { mergePatch } from '../kubernetes/merge-patch.js';
import { directoryStep } from './directory.js';
import { type Fields, fieldsOf } from './fields.js';
import { DEEPEST_FIELD } from './go-struct.js';
import { chartStep } from './helm-chart.js';
import { KUSTOMIZATION_NAMES } from './kustomization.js';
import { readKustomizeSource } from './kustomize-source.js';
import type { Reader } from './reading.js';
import { childOf, joinPath, nameOf, parentOf, type SourceDir } from './repo-path.js';
import { optionsOf, type SourceOptions, TOOLS, type Tool, withOverride } from './source-options.js';
import type { Variables } from './variables.js';

/** How a source is rendered. */
export interface Rendering {
  dir: SourceDir;
  tool: Tool;
  /** After the overrides in Git. */
  options: SourceOptions;
  overrides: Override[];
}

/** An `.argocd-source` file, and the source as it is once that file is merged in. */
export interface Override {
  path: string;
  source: Fields;
}

/**
 * Starts on a source as Argo CD's repo server does. A chart's values are left to the caller, since other sources may
 * hold them.
 */
export async function readSource(reader: Reader, source: Source, variables: Variables): Promise<Rendering | undefined> {
  const real = await reader.directory({ dir: '', name: source.path ?? '', by: { kind: 'source-path' } });
  if (real === undefined) return undefined;
  const dir = { real, written: joinPath('', source.path ?? '') };

  let options = optionsOf(source);
  const overrides: Override[] = [];
  for (const name of ['.argocd-source.yaml', `.argocd-source-${variables.get('ARGOCD_APP_NAME')}.yaml`]) {
    // Image Updater and others create these without a pull request, so they count before they exist.
    const found = await reader.locate({ dir: real, name, by: { kind: 'overrides' }, optional: true });
    if (found?.kind !== 'file') continue;
    reader.input(found.path);
    const [override = {}] = await reader.documents(found.path);
    options = withOverride(options, override);
    const merged = mergePatch(overrides.at(-1)?.source ?? source, override, DEEPEST_FIELD);
    overrides.push({ path: found.path, source: fieldsOf(merged) });
  }

  // Argo CD walks the directory to detect a tool and to list manifests, and its walk does not enter a symlink.
  const isWalked = !(await isSymlink(reader, dir.written));
  const tool = TOOLS.find((key) => options[key]) ?? (isWalked ? detectTool(reader, real) : 'directory');
  if (tool === 'kustomize') await readKustomizeSource(reader, dir, options.kustomize ?? {});
  if (tool === 'helm') reader.follow(chartStep(real));
  if (tool === 'directory' && isWalked) reader.follow(directoryStep(dir, options.directory ?? {}, variables));
  if (tool === 'directory' && !isWalked) reader.gap({ kind: 'linked-source', link: dir.written, dir: real });
  if (tool === 'plugin') {
    reader.watch(real);
    reader.anyNewFile(childOf(real, 'new.yaml'));
    reader.gap({ kind: 'plugin', dir: real });
  }
  return { dir, tool, options, overrides };
}

async function isSymlink({ tree }: Reader, path: string): Promise<boolean> {
  return tree.kindOf(childOf((await tree.resolve(parentOf(path))).path, nameOf(path))) === 'symlink';
}

/** The last name that marks a tool decides, so a kustomization wins over `Chart.yaml`. */
function detectTool(reader: Reader, dir: string): Tool {
  const isMark = (name: string): boolean =>
    (KUSTOMIZATION_NAMES.includes(name) || name.endsWith('Chart.yaml')) &&
    reader.tree.kindOf(childOf(dir, name)) !== 'directory';
  const mark = reader.tree.namesIn(dir).findLast(isMark);
  if (mark !== undefined && KUSTOMIZATION_NAMES.includes(mark)) return 'kustomize';
  // A new one would change the tool.
  reader.input(childOf(dir, 'kustomization.yaml'), 'future');
  if (mark !== undefined) return 'helm';
  reader.input(childOf(dir, 'Chart.yaml'), 'future');
  return 'directory';
}
