import type { Located } from '../../adapters/files/manifests.js';
import { fieldsOf, objectName } from '../../core/inputs/fields.js';
import type { Settings } from '../../core/settings.js';
import { finding } from '../../doctor/finding.js';
import { checkTemplate } from '../../doctor/owner-checks.js';
import { slipsOfApplicationSet } from '../../doctor/slips/slips.js';
import { siftWaived } from '../../doctor/waivers.js';
import type { FleetFiles } from '../fleet/as-written.js';
import { type Judged, placed, unexpanded, unreadIn } from '../fleet/unread.js';

const DUPLICATE = finding(
  'duplicate-name',
  'Another file defines an object of this kind and name.',
  'Nothing, if they go to different Argo CDs. Otherwise rename one.',
);

/** What only files can have wrong: bad text, a name used twice, an ApplicationSet without its Applications. */
export function fileFindings(files: FleetFiles, settings: Settings): Judged[] {
  const faults = files.unreadable.map(({ file, line, cause, duplicate }): Judged => {
    if (duplicate) return duplicateFindings(duplicate);
    const found = finding('file-unreadable', `${file}:${line}: ${cause}`, 'Repair it; it was not checked.');
    return { findings: [{ app: file, ...found, file, line }], waived: [] };
  });
  const templates = unexpanded(files).map(({ object, file, line }) =>
    siftWaived(
      checkTemplate(object, settings).map((found) => ({ app: objectName(object), ...found, file, line })),
      object,
    ),
  );
  return [...faults, ...templates, ...unreadIn(files)];
}

function duplicateFindings(duplicate: Located): Judged {
  const { object, file, line } = duplicate;
  const slips = fieldsOf(object).kind === 'ApplicationSet' ? slipsOfApplicationSet(object) : [];
  return siftWaived([{ app: objectName(object), ...DUPLICATE, file, line }, ...placed(duplicate, slips)], object);
}
