import type { Source } from '../argocd/application.js';
import { mergePatch } from '../kubernetes/merge-patch.js';
import { isPlainObject } from '../util/plain-object.js';
import { directoryStep } from './directory.js';
import { type Fields, fieldsOf } from './fields.js';
import { chartStep } from './helm-chart.js';
import { KUSTOMIZATION_NAMES, kustomizationStep, readKustomizeOptions } from './kustomize.js';
import type { Reader } from './reading.js';
import { childOf } from './repo-path.js';

const TOOLS = ['plugin', 'kustomize', 'helm', 'directory'] as const;
type Tool = (typeof TOOLS)[number];

/** How a source is rendered. */
export interface Rendering {
  /** Its directory, with symlinks followed. */
  dir: string;
  tool: Tool;
  /** The tool's options, after the overrides in Git. */
  options: Fields;
}

/**
 * Starts on a source as Argo CD's repo server does. Value files are left to the caller, since other sources may hold
 * them. `instance` is Argo CD's name for the Application.
 */
export async function readSource(reader: Reader, source: Source, instance: string): Promise<Rendering | undefined> {
  const dir = await reader.directory({ dir: '', name: source.path ?? '', by: { kind: 'source-path' } });
  if (dir === undefined) return undefined;

  // Argo CD's controller drops a tool's section when it is empty.
  let merged: Fields = Object.fromEntries(
    TOOLS.filter((key) => isSet(key, source[key])).map((key) => [key, source[key]]),
  );
  for (const name of ['.argocd-source.yaml', `.argocd-source-${instance}.yaml`]) {
    const { kind } = await reader.tree.resolve(childOf(dir, name));
    if (kind === 'missing' || kind === 'directory') continue;
    const path = await reader.file({ dir, name, by: { kind: 'overrides' } });
    const [overrides = {}] = path === undefined ? [] : await reader.documents(path);
    merged = fieldsOf(mergePatch(merged, overrides, DEEPEST_OPTION + 1));
  }

  const tool = TOOLS.find((key) => isPlainObject(merged[key])) ?? detectTool(reader, dir);
  const options = fieldsOf(merged[tool]);
  if (tool === 'kustomize') {
    reader.follow(kustomizationStep(dir));
    await readKustomizeOptions(reader, dir, options);
  }
  if (tool === 'helm') reader.follow(chartStep(dir));
  if (tool === 'directory') reader.follow(directoryStep(dir, options));
  if (tool === 'plugin') {
    reader.watch(dir);
    reader.example(childOf(dir, 'new.yaml'), 'future');
    reader.gap({ kind: 'plugin', dir });
  }
  return { dir, tool, options };
}

/** A kustomization wins over a chart in the same directory. */
function detectTool({ tree }: Reader, dir: string): Tool {
  if (KUSTOMIZATION_NAMES.some((name) => tree.kindOf(childOf(dir, name)))) return 'kustomize';
  return tree.kindOf(childOf(dir, 'Chart.yaml')) ? 'helm' : 'directory';
}

function isSet(tool: Tool, options: unknown): boolean {
  return isPlainObject(options) && (tool === 'plugin' || hasValue(options, 0));
}

/** Deeper than any option that names a file, and an end for YAML that refers to itself. */
const DEEPEST_OPTION = 6;

function hasValue(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null || depth > DEEPEST_OPTION) return Boolean(value);
  return Object.values(value).some((item) => hasValue(item, depth + 1));
}
