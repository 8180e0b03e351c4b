import { type Located, type Manifests, readManifests, type Unreadable } from '../../adapters/files/manifests.js';
import { FileError } from '../../adapters/files/text.js';
import { memoize } from '../../core/util/memoize.js';

export interface FleetFiles extends Manifests {
  /** `duplicate` is set where nothing is wrong but that another file has taken the object's name. */
  unreadable: (Unreadable & { duplicate?: Located })[];
  /** The folders of the charts that were rendered. */
  charts?: string[];
}

type Defaults = { namespace: string };
type ByLine = Map<number, { located: Located; isApplication: boolean }>;

/**
 * A repository for several clusters uses one name many times, and each of those Applications is kept.
 * They are the objects that were left out of the whole, and yet can be read when their file is read alone.
 */
export async function readAsWritten(path: string, defaults: Defaults): Promise<FleetFiles> {
  const manifests = await readManifests(path, defaults).catch(asUnreadable);
  const files: FleetFiles = { ...manifests, unreadable: [] };
  const alone = new Map<string, Promise<ByLine>>();
  for (const fault of manifests.unreadable) {
    const found = (await memoize(alone, fault.file, () => readAlone(fault.file, defaults))).get(fault.line);
    if (found?.isApplication) files.applications.push(found.located);
    files.unreadable.push({ ...fault, duplicate: found?.located });
  }
  return files;
}

/** A fault in a file is to be reported. A path that cannot be opened is a wrong call. */
function asUnreadable(error: unknown): Manifests {
  if (!(error instanceof FileError) || error.line === undefined) throw error;
  const unreadable = [{ file: error.file, line: error.line, cause: error.reason }];
  return { applications: [], rollouts: [], projects: [], applicationSets: [], unreadable, nearMisses: [] };
}

async function readAlone(file: string, defaults: Defaults): Promise<ByLine> {
  const manifests = await readManifests(file, defaults).catch(() => undefined);
  const { applications = [], applicationSets = [], projects = [] } = manifests ?? {};
  const all = [...applications, ...applicationSets, ...projects];
  return new Map(all.map((located, index) => [located.line, { located, isApplication: index < applications.length }]));
}
