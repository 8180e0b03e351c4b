import { sourcesOf } from '../../argocd/application.js';
import { objectName } from '../../common/values.js';
import { pathInRepository } from '../../git/checkout/locate.js';
import { joinPath } from '../../watch/inputs/repo-path.js';
import type { Commits, Range } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import { type Fleet, type FleetApp, fleetAppOf } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { isSelected } from '../fleet/sets.js';
import { type Manifest, type Manifests, manifestChanges } from './children.js';
import { type Concerns, generations, setGenerations } from './generations.js';
import type { Doubt, Parents } from './parents.js';
import type { Generated, Generation } from './set-change.js';
import { appsFolderOf, writtenVersions } from './versions.js';

/** One Application at both commits. It lacks `base` if it would be created, and `head` if it would be deleted. */
export interface AppChange {
  base?: FleetApp;
  head?: FleetApp;
  /** What its ApplicationSet, chart or manifest does to it. */
  generated?: Generated;
  generation?: Generation;
}

export interface FleetChange {
  apps: AppChange[];
  /** What was left out, the fleet's own findings included. */
  warnings: Warning[];
  /** The warnings that are about something that the change breaks. */
  breakages: Warning[];
  /** They are among the warnings too. */
  doubts: Doubt[];
}

/** The fleet as it is at the base, and as it would be at the head. */
export async function fleetChange(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  concerns: Concerns,
  parents: Parents,
): Promise<FleetChange> {
  const onlyChanged = 'cluster' in fleet.origin;
  const written = await writtenVersions(fleet, commits, range, appsFolderOf(fleet));
  const generated = await generations(fleet, commits, range, concerns, written.sets, onlyChanged);
  const rendered = new Set(
    generated.flatMap(({ chart, applications }) => (chart ? applications.map(({ app }) => app) : [])),
  );
  const edited = (manifests: Manifests): Generation[] =>
    manifestChanges(fleet, manifests).filter(({ applications }) => !applications.some(({ app }) => rendered.has(app)));

  // A parent may itself be generated, so its children come second.
  const first = withGenerated(fleet, [...generated, ...edited(written)]).apps;
  const names = new Set(first.flatMap(({ base, head }) => (head ?? base)?.app ?? []));
  const children = await parents.changeBy(
    first.flatMap(({ base, head }) => (base && head) ?? []),
    names,
  );
  const isEdited = new Set(written.sets.flatMap(({ set, base, head }) => (base === head ? [] : set.name)));
  const sets = children.sets.filter(({ set }) => !isEdited.has(set.name) && fleet.serves(set.object));
  const replaced = new Set(sets.map(({ set }) => set.name));
  const made = [
    ...generated.filter(({ set }) => !replaced.has(set?.name ?? '')),
    ...(await setGenerations(fleet, commits, range, concerns, sets, onlyChanged)),
    ...edited(withChildren(written, children)),
  ];
  const { apps, warnings } = withGenerated(fleet, made);

  const isExplained = (doubt: Doubt): boolean => rendersSourceOf(doubt.app, first, made, fleet);
  const doubts = [...children.doubts.filter((doubt) => !isExplained(doubt)), ...(await doubtsAbout(apps, parents))];
  return {
    apps,
    warnings: [...fleet.findings, ...written.warnings, ...made.flatMap((one) => one.warnings), ...warnings, ...doubts],
    breakages: made.flatMap((one) => (one.broken ? one.warnings : [])),
    doubts,
  };
}

/** A parent knows better than the folder of `--apps` what becomes of a manifest. */
function withChildren(written: Manifests, children: Manifests): Manifests {
  const { base, head, amended } = children;
  const taken = new Set([...base, ...head, ...amended].map(({ object }) => objectName(object)));
  const rest = (side: Manifest[]): Manifest[] => side.filter(({ object }) => !taken.has(objectName(object)));
  return { base: [...rest(written.base), ...base], head: [...rest(written.head), ...head], amended };
}

/** Whether `--helm` has shown what the parent's chart changes. With other values than the parent's, it may show nothing. */
function rendersSourceOf(parent: string, apps: AppChange[], made: Generation[], { origin }: Fleet): boolean {
  const repo = 'path' in origin ? origin.repo : undefined;
  const charts = made.filter(({ chart, applications }) => chart && applications.some(({ change }) => change));
  if (repo === undefined || charts.length === 0) return false;
  const application = apps.find(({ head }) => head?.app === parent)?.head?.application;
  const dirs = application ? sourcesOf(application).map(({ path = '' }) => joinPath('', path)) : [];
  return charts.some(({ chart = '' }) => dirs.includes(pathInRepository(repo, chart) ?? '..'));
}

/** What a parent renders from other sources, or from none, is not compared. */
async function doubtsAbout(apps: AppChange[], parents: Parents): Promise<Doubt[]> {
  const doubts: Doubt[] = [];
  for (const { base, head, generated } of apps) {
    const one = head ?? base;
    if (!one || !generated?.change || (base && head && !generated.editsSources)) continue;
    const cause = base && head ? 'its sources would be edited' : `it would itself be ${generated.change}`;
    doubts.push(...(await parents.doubtAbout(one, head ? 'head' : 'base', cause)));
  }
  return doubts;
}

/** An Application that is both given and generated counts once. */
export function withGenerated(fleet: Fleet, made: Generation[]): Pick<FleetChange, 'apps' | 'warnings'> {
  const given = new Map(fleet.apps.map((fleetApp) => [fleetApp.app, fleetApp]));
  const replaced = new Set<FleetApp | undefined>();
  const makers = new Map<string, string | undefined>();
  const apps: AppChange[] = [];
  const warnings: Warning[] = [];
  for (const generation of made) {
    const { set, chart, parent, applications } = generation;
    const maker = set?.name ?? chart ?? parent;
    for (const generated of applications) {
      const { app, base, head, change } = generated;
      if (![base, head].some((object) => object && isSelected(object, fleet.settings))) continue;
      // A cluster's own list decides which Applications exist.
      if (!change && !given.has(app) && 'cluster' in fleet.origin) continue;
      if (head && makers.has(app)) {
        warnings.push({ app: maker ?? app, file: set?.file, line: set?.line, ...twice(app, makers.get(app)) });
        continue;
      }
      if (head) makers.set(app, maker ?? 'a manifest');
      replaced.add(given.get(app));
      apps.push({ ...bothSides(fleet, generated, given.get(app)), generated, generation });
    }
  }
  const others = fleet.apps.filter((fleetApp) => !replaced.has(fleetApp));
  return { apps: [...others.map((fleetApp) => ({ base: fleetApp, head: fleetApp })), ...apps], warnings };
}

function bothSides({ settings }: Fleet, generated: Generated, given?: FleetApp): AppChange {
  const at = (side: 'base' | 'head'): FleetApp | undefined => {
    const object = generated[side];
    return object && fleetAppOf({ object }, settings);
  };
  if (generated.change) return { base: at('base'), head: withStatus(at('head'), given) };
  const same = given ?? at('head');
  return { base: same, head: same };
}

/** Gives a generated Application the status of the live one, so that its drift shows. */
function withStatus(generated: FleetApp | undefined, live: FleetApp | undefined): FleetApp | undefined {
  if (!generated?.application || !live?.application) return generated;
  return { ...generated, application: { ...generated.application, status: live.application.status } };
}

function twice(app: string, first: string | undefined): Warning {
  const message = `It generates ${app}, and so does ${first}. Only that one counts here.`;
  return finding('duplicate-name', message, 'Rename one, or run this once for each Argo CD.');
}
