import type { Manifests } from '../../adapters/files/manifests.js';
import { fieldsOf, metadataOf, objectName } from '../../core/inputs/fields.js';
import { type FileLine, finding, inOrder, type ReportedFinding } from '../../doctor/finding.js';
import type { Field, Slip } from '../../doctor/slips/slip.js';
import { slipsOfApplicationSet } from '../../doctor/slips/slips.js';
import { type Sifted, siftWaived } from '../../doctor/waivers.js';
import type { FleetObject } from './open.js';

// What was written and not read. Every command that takes a fleet says it in the same words.

export type Judged = Sifted<ReportedFinding>;

export function together(each: Judged[]): Judged {
  return {
    findings: inOrder(each.flatMap(({ findings }) => findings)),
    waived: inOrder(each.flatMap(({ waived }) => waived)),
  };
}

export function placeOf(found: FleetObject, field: Field): FileLine {
  return 'file' in found ? { file: found.file, line: found.lineOf(field) } : {};
}

export function placed(found: FleetObject, slips: Slip[]): ReportedFinding[] {
  return slips.map(({ field, ...slip }) => ({ app: objectName(found.object), ...slip, ...placeOf(found, field) }));
}

/** Near misses, templates, and the slips in ApplicationSets. */
export function unreadIn({ nearMisses, applicationSets }: Manifests): Judged[] {
  return [
    ...nearMisses.map(({ code, message, fix, file, line, object }) =>
      siftWaived([{ app: file, ...finding(code, message, fix), file, line }], object),
    ),
    ...applicationSets.map((set) => siftWaived(placed(set, slipsOfApplicationSet(set.object)), set.object)),
  ];
}

/** Such an Application is malformed, and no selector can tell whether it was meant: `1.10` is read as `1.1`. */
export function hasUnreadableLabel({ object }: FleetObject): boolean {
  const labels = fieldsOf(metadataOf(object).labels);
  return Object.values(labels).some((value) => typeof value !== 'string' && value !== null);
}
