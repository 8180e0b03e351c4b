import { repositoryPaths } from '../../adapters/git/work-tree.js';
import { type Application, parseApplication, sourcesOf } from '../../core/argocd/application.js';
import type { OwnerObject } from '../../core/argocd/ignore-rules.js';
import { configOf } from '../../core/config/config.js';
import { fieldsOf } from '../../core/inputs/fields.js';
import { joinPath, parentOf } from '../../core/inputs/repo-path.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import type { Settings } from '../../core/settings.js';
import { inputFinder, type SourceInputs } from '../../doctor/source-inputs.js';

/** Who reads which path. A folder stands for the files in it where they are not at hand. */
interface Readers {
  files: Map<string, Application>;
  folders: Map<string, Application>;
}

/** An Application is the parent of those in the files that it renders. */
export function parentFinder(
  found: { object: unknown; file: string }[],
  snapshots: Snapshots,
  settings: Settings,
): (file: string) => Promise<OwnerObject | undefined> {
  const pathsOf = repositoryPaths();
  let readers: Promise<Readers> | undefined;

  async function findReaders(): Promise<Readers> {
    const known: Readers = { files: new Map(), folders: new Map() };
    const apps = found
      .map(({ object }) => parseApplication(object))
      .flatMap((parsed) => ('application' in parsed ? parsed.application : []));
    const configs = apps.map((app) => ({ app, config: configOf(app, settings) }));
    // A parent matters only to a pin, or by its rules.
    if (!configs.some(({ app, config }) => config.mode === 'pin' || app.spec.ignoreDifferences)) return known;
    const inputsOf = inputFinder(snapshots, settings);
    const seen = new WeakSet<object>();
    for (const { app, config } of configs) {
      // What cannot be read is among the Application's own findings.
      for (const source of await inputsOf(app, config).catch(() => [])) {
        if (isUnseen(source)) known.folders.set(joinPath('', source.path ?? ''), app);
        for (const reading of source.tree ? source.readings : []) {
          if (seen.has(reading)) continue;
          seen.add(reading);
          for (const [path, certainty] of reading.inputs) if (certainty === 'read') known.files.set(path, app);
        }
      }
    }
    return known;
  }

  return async (file) => {
    readers ??= findReaders();
    const { files, folders } = await readers;
    const paths = files.size + folders.size > 0 ? pathsOf(file) : [];
    const reader = paths
      .map((path) => files.get(path) ?? folderReader(folders, path, paths.length === 1))
      .find(Boolean);
    return reader && { kind: 'Application', name: reader.metadata.name, object: reader };
  };
}

function isUnseen({ path, gaps }: SourceInputs): boolean {
  return path !== undefined && gaps.some((gap) => gap.kind === 'no-files' && gap.absence.why === 'no-access');
}

/** Any path ends in the root, so that counts only if the path is `certain`. */
function folderReader(folders: Readers['folders'], path: string, certain: boolean): Application | undefined {
  const recurses = (app: Application): boolean =>
    sourcesOf(app).some(({ directory }) => fieldsOf(directory).recurse === true);
  for (let dir = parentOf(path); dir !== '' || certain; dir = parentOf(dir)) {
    const app = folders.get(dir);
    if (app && (dir === parentOf(path) || recurses(app))) return app;
    if (dir === '') break;
  }
  return undefined;
}
