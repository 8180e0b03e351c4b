import { type Located, type Manifests, readManifests, type Unreadable } from '../../adapters/files/manifests.js';
import { FileError } from '../../adapters/files/text.js';
import { fieldsOf, mapsOf, objectName } from '../../core/inputs/fields.js';
import { parseSelector, selects } from '../../core/kubernetes/selector.js';
import { ROLLOUT_KEY } from '../../core/rollout/rollout.js';
import type { Settings } from '../../core/settings.js';
import { memoize } from '../../core/util/memoize.js';
import { finding, type ReportedFinding } from '../../doctor/finding.js';
import { checkTemplate } from '../../doctor/owner-checks.js';
import { type CheckedRollout, checkRollout } from '../../doctor/rollout-checks.js';
import type { Fleet } from './fleet.js';

export async function fleetInFiles(path: string, settings: Settings): Promise<Fleet> {
  const read = (file: string): Promise<Manifests> => readOrReport(file, settings.argocdNamespace);
  const manifests = await read(path);
  const { repeated, findings } = await lookAgain(manifests.unreadable, read);
  const applications = [...manifests.applications, ...repeated];
  const generators = new Map(manifests.applicationSets.map((located) => [objectName(located.object), located]));
  const generated = new Set(applications.flatMap(({ object }) => ownersOf(object)));
  const rollouts = manifests.rollouts.map((located) => ({ located, rollout: checkRollout(located.object) }));
  const parsed = parseSelector(settings.selector ?? '');
  const isSelected = ({ object }: Located): boolean => {
    const labels = fieldsOf(fieldsOf(fieldsOf(object).metadata).labels) as Record<string, string>;
    return 'error' in parsed || selects(parsed.selector, labels);
  };

  return {
    applications: [
      applications.filter(isSelected).map((located) => ({
        object: located.object,
        placeOf: (field) => ({ file: located.file, line: located.lineOf(field) }),
      })),
    ],
    rollouts: rollouts.map(({ rollout }) => rollout),
    applicationSet: async (namespace, name) => generators.get(`${namespace}/${name}`)?.object,
    findings: [
      ...findings,
      ...rollouts.flatMap(({ located, rollout }) => rolloutFinding(located, rollout) ?? []),
      ...[...generators].flatMap(([app, { object, file, line }]) =>
        generated.has(app) ? [] : checkTemplate(object, settings).map((found) => ({ app, ...found, file, line })),
      ),
    ],
  };
}

/** A fault in a file is a finding. A path that cannot be opened is a wrong call. */
async function readOrReport(path: string, namespace: string): Promise<Manifests> {
  return readManifests(path, { namespace }).catch((error: unknown) => {
    if (!(error instanceof FileError) || error.line === undefined) throw error;
    const unreadable = [{ file: error.file, line: error.line, cause: error.reason }];
    return { applications: [], rollouts: [], projects: [], applicationSets: [], unreadable };
  });
}

/**
 * A repository for several clusters uses one name many times, and each of those Applications needs checking.
 * They are the objects that were left out of the whole, and yet can be read when their file is read alone.
 */
async function lookAgain(
  unreadable: Unreadable[],
  read: (file: string) => Promise<Manifests>,
): Promise<{ repeated: Located[]; findings: ReportedFinding[] }> {
  const repeated: Located[] = [];
  const findings: ReportedFinding[] = [];
  const files = new Map<string, Promise<Map<number, { located: Located; isApplication: boolean }>>>();
  const byLine = async (file: string): Promise<Map<number, { located: Located; isApplication: boolean }>> => {
    const { applications = [], applicationSets = [], projects = [] } = (await read(file).catch(() => undefined)) ?? {};
    const all = [...applications, ...applicationSets, ...projects];
    return new Map(
      all.map((located, index) => [located.line, { located, isApplication: index < applications.length }]),
    );
  };
  for (const { file, line, cause } of unreadable) {
    const found = (await memoize(files, file, () => byLine(file))).get(line);
    if (found?.isApplication) repeated.push(found.located);
    const said = found
      ? { app: objectName(found.located.object), ...DUPLICATE }
      : { app: file, ...finding('file-unreadable', `${file}:${line}: ${cause}`, 'Repair it; it was not checked.') };
    findings.push({ ...said, file, line });
  }
  return { repeated, findings };
}

const DUPLICATE = finding(
  'duplicate-name',
  'Another file defines an object of this kind and name.',
  'Nothing, if they go to different Argo CDs. Otherwise rename one.',
);

function rolloutFinding(located: Located, { name, fault }: CheckedRollout): ReportedFinding | undefined {
  if (!fault) return undefined;
  // The text of a block scalar starts on the line after its key.
  const offset = /\.json$/i.test(located.file) ? 0 : (fault.line ?? 0);
  return { app: name, ...fault.finding, file: located.file, line: located.lineOf(['data', ROLLOUT_KEY]) + offset };
}

function ownersOf(object: unknown): string[] {
  const { namespace, ownerReferences } = fieldsOf(fieldsOf(object).metadata);
  return mapsOf(ownerReferences).map(({ name }) => objectName({ metadata: { namespace, name } }));
}
