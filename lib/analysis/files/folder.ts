import { type Dirent, readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { isPlainObject, metadataOf } from '../../common/values.js';
import { type Contents, linesUpTo, type NearMiss, objectsIn } from './objects.js';
import { accessError, decodeText, FileError, lineAt } from './text.js';

const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);
const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
const TEMPLATE_NAME = /\.(?:tpl|tmpl|gotmpl|tftpl|template|j2|jinja2?|erb|jsonnet|libsonnet|cue)$/i;
const MISNAMED = /\.(?:ya?ml|json)\.txt$/i;

interface ManifestFile {
  path: string;
  /** By the ending of its name. Argo CD reads only manifests. */
  type: 'manifest' | 'template' | 'misnamed';
  /** For a file under a chart's `templates`, the chart's folder. */
  chart?: string;
}

function typeOf(path: string): ManifestFile['type'] | undefined {
  if (MANIFEST_NAME.test(path)) return 'manifest';
  if (TEMPLATE_NAME.test(path)) return 'template';
  return MISNAMED.test(path) ? 'misnamed' : undefined;
}

/** The files under a folder that may hold manifests, sorted, each once however many links lead to it. */
export function manifestFiles(root: string): { files: ManifestFile[]; faults: FileError[] } {
  const files: ManifestFile[] = [];
  const faults: FileError[] = [];
  const seen = new Set<string>();

  const visit = (path: string, realPath: string, kind: Dirent | Stats, chart?: string): void => {
    const type = kind.isFile() ? typeOf(path) : undefined;
    if (!(type || kind.isDirectory()) || seen.has(realPath)) return;
    seen.add(realPath);
    if (type) files.push({ path, type, chart });
    else visitFolder(path, realPath, chart);
  };

  const links: { path: string; chart?: string }[] = [{ path: root }];
  const visitFolder = (folder: string, realPath: string, outerChart?: string): void => {
    try {
      const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
      const isChart = entries.some(({ name }) => name === 'Chart.yaml');
      for (const entry of entries.filter(({ name }) => !SKIPPED_FOLDERS.has(name))) {
        const [path, chart] = [join(folder, entry.name), isChart && entry.name === 'templates' ? folder : outerChart];
        if (entry.isSymbolicLink()) links.push({ path, chart });
        else visit(path, join(realPath, entry.name), entry, chart);
      }
    } catch (error) {
      faults.push(accessError(folder, error));
    }
  };

  // Links are followed last, so that a file is known by its real name where it has one.
  for (const { path, chart } of links) {
    try {
      visit(path, realpathSync(path), statSync(path), chart);
    } catch (error) {
      if (MANIFEST_NAME.test(path) && chart === undefined) faults.push(accessError(path, error));
    }
  }
  return { files: files.sort((a, b) => (a.path < b.path ? -1 : 1)), faults };
}

const OUR_KIND = new RegExp(String.raw`\bkind\W+(?:Application(?:Set)?|AppProject)(?:List)?\b|${ROLLOUT_LABEL}`, 'i');
/** A file with none of these words and none of our kinds is not worth parsing. */
const OUR_FIELD = /\b(?:destinations?|generators|sourceRepos)["']?\s*:|rollout\.yaml/;
const HELM_ACTION = /\{\{-?\s*(?:\.Values|\.Release|\.Chart|\$|(?:include|template|toYaml|range|if|with|define|end)\b)/;

/** Where a text names one of our kinds, or else Argo CD's API beside a repository. -1 if it does neither. */
function mentionIn(text: string): number {
  const at = text.search(OUR_KIND);
  return at === -1 && text.includes('repoURL') ? text.search(/argoproj\.io\/v1|\bdestination["']?\s*:/) : at;
}

/**
 * Reads one file of a folder. Most files in a repository belong to other tools, so one that cannot be read is reported
 * only if it mentions our objects: a template as a near miss, and a broken file by throwing.
 */
export function readFolderFile({ path, type, chart }: ManifestFile, bytes: Buffer): Contents {
  // The search is on the bytes, so that a file which cannot be decoded is reported too.
  const ascii = bytes.toString('latin1').replaceAll('\0', '');
  const mention = mentionIn(ascii);
  const skipped = (wording: Wording): Contents => ({
    found: [],
    nearMisses: mention === -1 ? [] : [{ ...wording, file: path, line: lineAt(ascii, mention) }],
  });
  if (type === 'misnamed') return skipped(MISNAMED_FILE);
  // Helm passes a template without actions through unchanged, so that one can be read.
  if (type === 'template' || (chart !== undefined && ascii.includes('{{'))) return skipped(notRendered(chart));
  if (mention === -1 && !OUR_FIELD.test(ascii)) return { found: [], nearMisses: [] };
  try {
    const contents = objectsIn(decodeText(bytes, path), path);
    if (mention === -1) contents.nearMisses = contents.nearMisses.filter(({ object }) => object);
    // Without quotes, `name: {{ .Values.name }}` is valid YAML for a mapping.
    const isTemplate = contents.found.some(({ object }) => isPlainObject(metadataOf(object).name));
    return isTemplate && mention !== -1 && HELM_ACTION.test(ascii) ? skipped(notRendered(chart)) : contents;
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    if (mention === -1 || HELM_ACTION.test(linesUpTo(ascii, error.line ?? 1))) return skipped(notRendered(chart));
    throw error;
  }
}

type Wording = Pick<NearMiss, 'code' | 'message' | 'fix' | 'chart'>;

const MISNAMED_FILE: Wording = {
  code: 'file-skipped',
  message: 'This file holds Argo CD objects, but its name does not end in .yaml, .yml or .json, so it was skipped.',
  fix: 'Rename it.',
};

function notRendered(chart: string | undefined): Wording {
  const toApps = 'and give --apps the output, or pipe it to "--apps -".';
  return {
    code: 'template-not-rendered',
    message: 'This template holds Argo CD objects, which were not read.',
    ...(chart !== undefined && { chart }),
    fix:
      chart === undefined
        ? `Render it with its own tool, such as "helm template" or "jsonnet", ${toApps}`
        : `Give --helm, with --helm-values for your values. Or run "helm template ${chart}", ${toApps}`,
  };
}
