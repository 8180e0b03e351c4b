import { messageOf, UnavailableError, UnreadError } from '../../core/errors.js';
import { expandSet } from '../../core/expansion/expand.js';
import type { Expansion, GeneratorFiles, NotExpanded } from '../../core/expansion/expansion.js';
import { type Fields, fieldsOf, metadataOf, objectName } from '../../core/inputs/fields.js';
import { parseSelector, selects } from '../../core/kubernetes/selector.js';
import type { Settings } from '../../core/settings.js';
import { digest } from '../../core/util/digest.js';
import { firstFew } from '../../core/util/first-few.js';
import { type Finding, finding, type ReportedFinding } from '../../doctor/finding.js';
import { type Sifted, siftWaived } from '../../doctor/waivers.js';
import type { FleetSet } from './application-sets.js';

const CAUSES_SHOWN = 3;
const GIVE_THEM = 'Add the output of "argocd appset generate -o yaml" to --apps, or run this on the cluster.';

export const GENERATES_NOTHING = finding(
  'applicationset-not-expanded',
  'This ApplicationSet generates no Application here.',
  'Nothing, if that is meant. Otherwise check its generators.',
);

/** A set's Applications, each with a UID. Throws only if the Git host is away. */
export async function expand(set: FleetSet, filesOf: GeneratorFiles): Promise<Expansion> {
  const { generators, template } = fieldsOf(fieldsOf(set.object).spec);
  // A kustomize patch has the kind too, and is no fault.
  if (!generators || !template) return nothingBut('unsupported', 'it lacks generators or a template, as a patch does');
  try {
    const { applications, notExpanded } = await expandSet(set.object, filesOf);
    const withUid = (application: Fields): Fields => {
      const uid = digest([set.name, set.file, objectName(application)]);
      return { ...application, metadata: { ...metadataOf(application), uid } };
    };
    return { applications: applications.map(withUid), notExpanded };
  } catch (error) {
    if (error instanceof UnavailableError && !(error instanceof UnreadError)) throw error;
    return nothingBut('no files', messageOf(error));
  }
}

export function nothingBut(why: NotExpanded['why'], cause: string): Expansion {
  return { applications: [], notExpanded: [{ why, cause }] };
}

export function isSelected(application: unknown, { selector = '' }: Settings): boolean {
  const parsed = parseSelector(selector);
  const labels = fieldsOf(metadataOf(application).labels) as Record<string, string>;
  return 'error' in parsed || selects(parsed.selector, labels);
}

export function faultsIn({ notExpanded }: Expansion): NotExpanded[] {
  return notExpanded.filter(({ why }) => why === 'invalid');
}

export function causesOf(gaps: NotExpanded[]): string {
  return firstFew([...new Set(gaps.map(({ cause }) => cause.replace(/\.$/, '')))], CAUSES_SHOWN);
}

export function invalidSet(faults: NotExpanded[], lead = 'Argo CD fails on this ApplicationSet'): Finding {
  return finding('applicationset-invalid', `${lead}: ${causesOf(faults)}.`, 'Correct its generators or its template.');
}

/** What an expansion leaves out. With `standIns`, the set's Applications are at hand, so only a fault counts. */
export function gapFinding(expansion: Expansion, standIns: boolean): Finding | undefined {
  const { applications, notExpanded } = expansion;
  if (faultsIn(expansion).length > 0) return invalidSet(faultsIn(expansion));
  if (standIns || notExpanded.length === 0) return undefined;
  const what = applications.length > 0 ? 'expanded only in part, so some of its' : 'not expanded, so its';
  const lacksFiles = notExpanded.every(({ why }) => why === 'no files');
  return finding(
    'applicationset-not-expanded',
    `This ApplicationSet was ${what} Applications were left out: ${causesOf(notExpanded)}.`,
    lacksFiles ? `Give --repo the repository of its generator. Or: ${GIVE_THEM}` : GIVE_THEM,
  );
}

export function aboutSet({ name, object, file, line }: FleetSet, findings: Finding[]): Sifted<ReportedFinding> {
  const place = file === undefined ? {} : { file, line };
  return siftWaived(
    findings.map((found): ReportedFinding => ({ app: name, ...found, ...place })),
    object,
  );
}
