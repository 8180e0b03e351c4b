import { isDeepStrictEqual } from 'node:util';
import { firstFew } from '../../common/text.js';
import { type Fields, fieldsOf, objectName } from '../../common/values.js';
import type { Impact } from '../affected/impact.js';
import { type Finding, finding, someOf } from '../doctor/finding.js';
import type { Expansion } from '../expansion/expand.js';
import type { Warning } from '../fleet/left-out.js';
import { causesOf, type FleetSet, faultsIn, GENERATES_NOTHING, gapFinding, invalidSet } from '../fleet/sets.js';
import { changedFields, policyAgainst, takesResourcesAlong } from './controller.js';

// What two expansions of one ApplicationSet, or two renders of one chart, mean for its Applications.

export interface Side extends Expansion {
  /** The ApplicationSet. Absent for a chart, and where the set does not exist. */
  set?: unknown;
}

export interface Sides {
  /** Such as `the ApplicationSet shops`. */
  maker: string;
  base: Side;
  head: Side;
  /** The changed files and directories that it is generated from, its own manifest included. */
  changed: string[];
  /** Whether the fleet already holds Applications that it owns, which can stand in for what is not expanded. */
  standIns: boolean;
  /** In a cluster: whether an Application exists. */
  isLive?: (app: string) => boolean;
}

/** One generated Application. It lacks `base` if it would be created, and `head` if it would be deleted. */
export interface Generated extends Pick<Impact, 'app' | 'change' | 'fields' | 'warnings'> {
  base?: Fields;
  head?: Fields;
  /** Set whenever `change` is. */
  reason?: string;
  /** What it deploys would be edited, and not only its labels or policies. */
  editsSources?: boolean;
}

export interface SetChange {
  applications: Generated[];
  findings: Finding[];
  /** It works at the base, and not at the head. */
  broken: boolean;
}

/** What a change does to the Applications of one ApplicationSet, chart or parent. */
export interface Generation extends Omit<SetChange, 'findings'> {
  set?: FleetSet;
  chart?: string;
  /** `namespace/name` of the Application that has their manifests. */
  parent?: string;
  warnings: Warning[];
}

const FIELDS_KEPT = 20;
const NAMES_SHOWN = 10;

export function setChange(sides: Sides): SetChange {
  const { maker, base, head, isLive } = sides;
  const [before, after] = [byName(base), byName(head)];
  const steady = hasSteadyGaps(sides);
  const unsure: Record<'create' | 'delete', string[]> = { create: [], delete: [] };
  const applications = [...new Set([...after.keys(), ...before.keys()])].map((app): Generated => {
    const [was, is] = [before.get(app), after.get(app)];
    if (was && is) return updated(app, was, is, sides);
    if (was && (steady || head.notExpanded.length === 0)) return dropped(app, was, sides);
    if (is && (steady || base.notExpanded.length === 0 || isLive?.(app) === false)) {
      return { app, head: is, change: 'created', reason: `${maker} would create it` };
    }
    if (was || !isLive) unsure[was ? 'delete' : 'create'].push(app);
    return { app, base: was ?? is, head: is ?? was };
  });
  const broken = faultsIn(head).length > 0 && faultsIn(base).length === 0;
  const found = broken ? invalidSet(faultsIn(head), `The change breaks ${maker}`) : leftOut(sides);
  // A set that fails as a whole touches none of its Applications.
  const isStopped = faultsIn(head).length > 0 && head.applications.length === 0;
  const perhaps = Object.entries(unsure).map(([verb, apps]) =>
    apps.length > 0 && !isStopped ? ` It may ${verb} ${firstFew(apps, NAMES_SHOWN)}.` : '',
  );
  return { applications, findings: found ? [{ ...found, message: found.message + perhaps.join('') }] : [], broken };
}

function byName({ applications }: Expansion): Map<string, Fields> {
  return new Map(applications.map((application) => [objectName(application), application]));
}

/** Whether both expansions leave out the same things. A difference between them is then a real one. */
function hasSteadyGaps({ base, head }: Sides): boolean {
  const generatorsOf = ({ set }: Side): unknown => fieldsOf(fieldsOf(set).spec).generators;
  return (
    head.notExpanded.every(({ why }) => why === 'outside') &&
    isDeepStrictEqual(base.notExpanded, head.notExpanded) &&
    isDeepStrictEqual(generatorsOf(base), generatorsOf(head))
  );
}

function updated(app: string, base: Fields, head: Fields, { maker, head: { set } }: Sides): Generated {
  const { written, ignored, mayIgnore } = changedFields(base, head, set);
  const kept = (fields: string[], why: string): Generated => ({
    app,
    base,
    head: base,
    warnings: [`would keep its ${someOf(fields)}, since ${maker} ${why}`],
  });
  const policy = policyAgainst(set, 'update');
  if (written.length + ignored.length === 0) return { app, base, head };
  if (policy) return kept([...written, ...ignored], `has the policy ${policy}`);
  const ignoring = ignored.length > 0 ? kept(ignored, 'ignores differences there') : undefined;
  if (ignoring && written.length === 0) return ignoring;
  const warnings = [
    ...(ignoring?.warnings ?? []),
    ...(mayIgnore ? [`may keep some fields, since ${maker} ignores differences by a jq expression`] : []),
  ];
  const reason = `${maker} would change its ${someOf(written)}`;
  const fields = written.slice(0, FIELDS_KEPT);
  const editsSources = written.some((field) => field.startsWith('spec.source'));
  return { app, base, head, change: 'changed', fields, reason, editsSources, ...(warnings.length > 0 && { warnings }) };
}

function dropped(app: string, base: Fields, sides: Sides): Generated {
  const { maker, head } = sides;
  const policy = policyAgainst(head.set, 'delete');
  if (policy) {
    const warning = `would no longer be generated, and would stay, since ${maker} has the policy ${policy}`;
    return { app, base, head: base, warnings: [warning] };
  }
  const resources = takesResourcesAlong(base, sides.base.set) ? 'with its resources' : 'and leave its resources';
  const reason = head.set
    ? `${maker} would delete it, ${resources}`
    : `pruning would delete it, ${resources}, since ${maker} ${sides.base.set ? 'is removed' : 'no longer has it'}`;
  return { app, base, change: 'deleted', reason };
}

function leftOut(sides: Sides): Finding | undefined {
  const { base, head, changed, standIns, isLive } = sides;
  const gaps = [...head.notExpanded, ...base.notExpanded];
  if (gaps.length === 0) {
    const isEmpty = base.applications.length + head.applications.length === 0;
    return isEmpty && head.set && !standIns && !isLive ? GENERATES_NOTHING : undefined;
  }
  if (changed.length === 0 || faultsIn(head).length > 0) return gapFinding(head, standIns || isLive !== undefined);
  const when = head.notExpanded.length === 0 ? 'before the change, ' : '';
  return finding(
    'applicationset-not-expanded',
    `A change to ${someOf(changed)} may create, delete or change Applications that are not listed, because ${when}${causesOf(gaps)}.`,
    'Review by hand what it generates from that.',
  );
}
