import { type Dirent, readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { accessError, type FileError } from './text.js';

const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);
const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;

/** The YAML and JSON files under a folder, sorted, each once however many links lead to it, and no chart's templates. */
export function manifestFiles(root: string): { files: string[]; faults: FileError[] } {
  const files: string[] = [];
  const faults: FileError[] = [];
  const seen = new Set<string>();

  const visit = (path: string, realPath: string, kind: Dirent | Stats): void => {
    const wanted = kind.isDirectory() || (kind.isFile() && MANIFEST_NAME.test(path));
    if (!wanted || seen.has(realPath)) return;
    seen.add(realPath);
    if (kind.isFile()) files.push(path);
    else visitFolder(path, realPath);
  };

  const links = [root];
  const visitFolder = (path: string, realPath: string): void => {
    try {
      const entries = readdirSync(path, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
      const isChart = entries.some(({ name }) => name === 'Chart.yaml');
      for (const entry of entries) {
        if (SKIPPED_FOLDERS.has(entry.name) || (isChart && entry.name === 'templates')) continue;
        if (entry.isSymbolicLink()) links.push(join(path, entry.name));
        else visit(join(path, entry.name), join(realPath, entry.name), entry);
      }
    } catch (error) {
      faults.push(accessError(path, error));
    }
  };

  // Links are followed last, so that a file is known by its real name where it has one.
  for (const link of links) {
    try {
      visit(link, realpathSync(link), statSync(link));
    } catch (error) {
      if (MANIFEST_NAME.test(link)) faults.push(accessError(link, error));
    }
  }
  return { files: files.sort(), faults };
}
