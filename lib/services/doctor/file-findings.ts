import { fieldsOf, mapsOf, objectName } from '../../core/inputs/fields.js';
import type { Settings } from '../../core/settings.js';
import { finding, type ReportedFinding } from '../../doctor/finding.js';
import { checkTemplate } from '../../doctor/owner-checks.js';
import type { FleetFiles } from '../fleet/as-written.js';

const DUPLICATE = finding(
  'duplicate-name',
  'Another file defines an object of this kind and name.',
  'Nothing, if they go to different Argo CDs. Otherwise rename one.',
);

/** What only files can have wrong: bad text, a name used twice, an ApplicationSet without its Applications. */
export function fileFindings(
  { unreadable, applications, applicationSets }: FleetFiles,
  settings: Settings,
): ReportedFinding[] {
  const faults = unreadable.map(({ file, line, cause, duplicate }) => {
    if (duplicate) return { app: objectName(duplicate.object), ...DUPLICATE, file, line };
    const found = finding('file-unreadable', `${file}:${line}: ${cause}`, 'Repair it; it was not checked.');
    return { app: file, ...found, file, line };
  });
  const generators = new Map(applicationSets.map((located) => [objectName(located.object), located]));
  const expanded = new Set(applications.flatMap(({ object }) => ownersOf(object)));
  const templates = [...generators].flatMap(([app, { object, file, line }]) =>
    expanded.has(app) ? [] : checkTemplate(object, settings).map((found) => ({ app, ...found, file, line })),
  );
  return [...faults, ...templates];
}

function ownersOf(object: unknown): string[] {
  const { namespace, ownerReferences } = fieldsOf(fieldsOf(object).metadata);
  return mapsOf(ownerReferences).map(({ name }) => objectName({ metadata: { namespace, name } }));
}
