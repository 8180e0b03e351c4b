import type { Located } from '../../adapters/files/manifests.js';
import { fieldsOf, objectName } from '../../core/inputs/fields.js';
import { finding } from '../../doctor/finding.js';
import { slipsOfApplicationSet } from '../../doctor/slips/slips.js';
import { siftWaived } from '../../doctor/waivers.js';
import type { FleetFiles } from '../fleet/as-written.js';
import { type Judged, placed, unreadIn } from '../fleet/unread.js';

const DUPLICATE = finding(
  'duplicate-name',
  'Another file defines an object of this kind and name.',
  'Nothing, if they go to different Argo CDs. Otherwise rename one.',
);

/** What only files can have wrong: bad text, a name used twice, a near miss. */
export function fileFindings(files: FleetFiles): Judged[] {
  const faults = files.unreadable.map(({ file, line, cause, duplicate }): Judged => {
    if (duplicate) return duplicateFindings(duplicate);
    const found = finding('file-unreadable', `${file}:${line}: ${cause}`, 'Repair it; it was not checked.');
    return { findings: [{ app: file, ...found, file, line }], waived: [] };
  });
  return [...faults, ...unreadIn(files)];
}

function duplicateFindings(duplicate: Located): Judged {
  const { object, file, line } = duplicate;
  const slips = fieldsOf(object).kind === 'ApplicationSet' ? slipsOfApplicationSet(object) : [];
  return siftWaived([{ app: objectName(object), ...DUPLICATE, file, line }, ...placed(duplicate, slips)], object);
}
