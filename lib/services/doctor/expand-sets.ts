import { messageOf } from '../../core/errors.js';
import type { GeneratorFiles } from '../../core/expansion/expansion.js';
import { repositoryOn } from '../../core/git/repository.js';
import { type Fields, fieldsOf, objectName } from '../../core/inputs/fields.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import type { Settings } from '../../core/settings.js';
import { checkTemplate } from '../../doctor/owner-checks.js';
import { type FleetSet, setInFile } from '../fleet/application-sets.js';
import type { FleetFiles } from '../fleet/as-written.js';
import { aboutSet, expand, GENERATES_NOTHING, gapFinding, isSelected, nothingBut } from '../fleet/expand.js';
import type { Judged } from '../fleet/unread.js';

/** What is given of a fleet's Applications. */
export interface Given {
  names: ReadonlySet<string>;
  /** The ApplicationSets that own any of them. */
  owners: ReadonlySet<string | undefined>;
  inCluster: boolean;
}

/** With those whose name another has taken: they may be for another Argo CD. */
export function setsIn({ applicationSets, unreadable }: FleetFiles): FleetSet[] {
  const repeated = unreadable.flatMap(({ duplicate }) =>
    duplicate && fieldsOf(duplicate.object).kind === 'ApplicationSet' ? duplicate : [],
  );
  return [...applicationSets, ...repeated].map(setInFile);
}

/** The Applications that a set adds to the given ones, and what is to be said of the set itself. */
export async function expandToCheck(
  set: FleetSet,
  given: Given,
  snapshots: Snapshots,
  settings: Settings,
): Promise<{ applications: Fields[]; judged: Judged }> {
  const expansion = await expand(set, generatorFiles(snapshots, settings)).catch((error: unknown) =>
    nothingBut('no files', messageOf(error)),
  );
  const selected = expansion.applications.filter((application) => isSelected(application, settings));
  const applications = selected.filter((application) => !given.names.has(objectName(application)));
  const hasMembers = given.owners.has(set.name);
  const gap = gapFinding(expansion, hasMembers || given.inCluster);
  if (given.inCluster && settings.selector && !hasMembers && selected.length === 0) {
    return { applications, judged: aboutSet(set, []) };
  }
  const isBare = !hasMembers && expansion.applications.length === 0;
  const findings = isBare ? checkTemplate(set.object, settings, gap ?? GENERATES_NOTHING) : gap ? [gap] : [];
  return { applications, judged: aboutSet(set, findings) };
}

function generatorFiles(snapshots: Snapshots, { githubServerUrl }: Settings): GeneratorFiles {
  return async (repoURL, revision) => {
    const repo = repositoryOn(githubServerUrl, repoURL);
    const found = await snapshots(repoURL, repo === undefined ? undefined : { repo, ref: revision || 'HEAD' });
    if ('files' in found) return found;
    return {
      absent:
        found.why === 'no-access'
          ? 'the files that its generator reads are not at hand'
          : `its generator reads another repository than ${found.of.join(' or ')}`,
    };
  };
}
