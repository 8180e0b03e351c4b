import { memoize } from '../../core/util/memoize.js';
import type { ReportedFinding } from '../../doctor/finding.js';
import { foldFindings } from '../../doctor/set-findings.js';
import { siftWaived } from '../../doctor/waivers.js';
import type { FleetSet } from '../fleet/application-sets.js';
import { type Judged, together } from '../fleet/unread.js';

/** One Application's findings, and the ApplicationSet that owns it. */
export interface Examined extends Partial<Judged> {
  app: string;
  set?: FleetSet;
}

/** One finding for each ApplicationSet and code. `annotations` has the paths that are right for all of a set. */
export function foldedBySet(examined: Examined[], annotations?: Map<FleetSet, string | undefined>): Judged {
  const judged: Judged[] = [];
  const bySet = new Map<FleetSet, Examined[]>();
  for (const one of examined) {
    if (one.set) memoize(bySet, one.set, (): Examined[] => []).push(one);
    else judged.push({ findings: one.findings ?? [], waived: one.waived ?? [] });
  }
  for (const [set, members] of bySet) {
    const own = siftWaived(
      members.flatMap(({ findings = [] }) => findings),
      set.object,
    );
    const fold = (findings: ReportedFinding[]): ReportedFinding[] => foldFindings(findings, set, annotations?.get(set));
    const waived = [...own.waived, ...members.flatMap((one) => one.waived ?? [])];
    judged.push({ findings: fold(own.findings), waived: fold(waived) });
  }
  return together(judged);
}
