import { isDeepStrictEqual } from 'node:util';
import { LimitError } from '../../../core/errors.js';
import type { GeneratorFiles } from '../../../core/expansion/expansion.js';
import { fieldsOf } from '../../../core/inputs/fields.js';
import { finding } from '../../../doctor/finding.js';
import type { FleetSet } from '../../fleet/application-sets.js';
import { aboutSet, expand, nothingBut } from '../../fleet/expand.js';
import type { Fleet } from '../../fleet/fleet.js';
import type { Commits, Range } from '../commits.js';
import type { AppsFolder } from './apps-folder.js';
import { chartChanges } from './chart-versions.js';
import { type Concerns, changedInputs, concernedGenerators, generatorFiles } from './generator-inputs.js';
import { type Generation, type Side, setChange } from './set-change.js';
import { type SetVersions, setVersions, type Version } from './set-versions.js';

/** Expands ApplicationSets at both commits. In a cluster, one that the change does not touch is not expanded. */
export async function generations(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  concerns: Concerns,
  { folder, onlyChanged = 'cluster' in fleet.origin }: { folder?: AppsFolder; onlyChanged?: boolean },
): Promise<Generation[]> {
  const { settings } = fleet;
  const filesAt = generatorFiles(commits, concerns, settings);
  const owners = new Set(fleet.apps.map(({ set }) => set));
  const live = 'cluster' in fleet.origin ? new Set(fleet.apps.map(({ app }) => app)) : undefined;

  async function generationOf({ set, ...versions }: SetVersions): Promise<Generation[]> {
    const objects = [versions.base, versions.head].map((one) => (one && 'object' in one ? one.object : undefined));
    const generators = [...new Set(objects)].flatMap((object) => concernedGenerators(object, concerns, settings));
    const isEdited =
      !objects.every(Boolean) || !isDeepStrictEqual(fieldsOf(objects[0]).spec, fieldsOf(objects[1]).spec);
    const changed = [
      ...(isEdited ? [set.file ?? set.name] : []),
      ...(generators.length > 0 ? changedInputs(generators, await commits.changesIn(range)) : []),
    ];
    if (onlyChanged && changed.length === 0) return [];
    const head = await sideOf(versions.head, filesAt(range.head));
    const base = changed.length === 0 ? head : await sideOf(versions.base, filesAt(range.base));
    const { findings, ...change } = setChange({
      maker: `the ApplicationSet ${set.name.slice(set.name.indexOf('/') + 1)}`,
      base,
      head,
      changed,
      standIns: owners.has(set.name),
      isLive: live && ((app) => live.has(app)),
    });
    const warnings = aboutSet(set, findings).findings;
    return [{ ...change, set, owners: { base: base.set, head: head.set ?? base.set }, warnings }];
  }

  const charts = await chartChanges(fleet, commits, range);
  const written = await setVersions(fleet, commits, range, folder);
  const byName = new Map([...written, ...charts.flatMap(({ sets }) => sets)].map((one) => [one.set.name, one]));
  const found = charts.map(({ generation }) => generation);
  for (const versions of byName.values()) {
    found.push(...(await generationOf(versions).catch((error: unknown) => [tooLarge(versions.set, error)])));
  }
  return found;
}

async function sideOf(version: Version, filesOf: GeneratorFiles): Promise<Side> {
  if (!version) return { applications: [], notExpanded: [] };
  if ('cause' in version) return nothingBut(version.why, version.cause);
  return { set: version.object, ...(await expand(version, filesOf)) };
}

function tooLarge(set: FleetSet, error: unknown): Generation {
  if (!(error instanceof LimitError)) throw error;
  const message = `This ApplicationSet was not expanded: ${error.message}.`;
  const found = finding('applicationset-not-expanded', message, 'Review by hand what it generates.');
  return { set, applications: [], broken: false, warnings: aboutSet(set, [found]).findings };
}
