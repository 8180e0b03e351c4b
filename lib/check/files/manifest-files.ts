import { type Dirent, readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { accessError, type FileError } from './text.js';

const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);
const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
const TEMPLATE_NAME = /\.(?:tpl|tmpl|gotmpl|tftpl|template|j2|jinja2?|erb|jsonnet|libsonnet|cue)$/i;
const MISNAMED = /\.(?:(?:ya?ml|json)\.txt|ymal|yalm|yam|yamll)$/i;

export interface ManifestFile {
  path: string;
  /** What its name says. Argo CD reads only a manifest. */
  type: 'manifest' | 'template' | 'misnamed';
  /** The folder of the chart among whose templates it is. */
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
