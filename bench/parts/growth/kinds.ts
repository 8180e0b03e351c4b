// Fleets whose Applications cost more to match than those with plain paths on one branch.
import { randomUUID } from 'node:crypto';
import { USUAL_REF, type Variant } from '../../scene/application.js';
import { editOfApp, type Files } from '../../scene/layout.js';
import type { Change } from '../../scene/side.js';
import type { StandInFleet } from '../../scene/stand-in/fleet.js';
import { range } from '../../support/statistics.js';

const ENVIRONMENTS = ['dev', 'staging', 'production'];
const APPLICATIONS_TO_A_RANGE = 25;
const TAGS_TO_A_RANGE = 100;
/** GitHub then lists the tree whole at both sizes. */
const DIRECTORIES = { filesEach: 2, alike: true };

export interface Kind {
  args?: string[];
  /** Fills the repository. */
  prepare(fleet: StandInFleet, size: number): Promise<unknown>;
  variantOf?(app: number): Variant;
  /** A push that concerns this Application alone. */
  change(fleet: StandInFleet, app: number): Promise<Change>;
}

const valuesOf = (app: number, environment: string, value: string): Files => ({
  [`envs/${environment}/g${app}.yaml`]: `application: ${app}\nvalue: ${value}\n`,
});

const globs: Kind = {
  async prepare({ origin, cluster }, size) {
    const files = range(0, size).flatMap((app) => ENVIRONMENTS.map((name) => valuesOf(app, name, name)));
    await cluster.setHeads({ [USUAL_REF]: await origin.commit(Object.assign({}, ...files)) });
  },
  variantOf: (app) => ({ path: 'envs', paths: `/envs/*/g${app}.yaml` }),
  change: (fleet, app) => fleet.change(valuesOf(app, 'production', randomUUID()), [app]),
};

const majorOf = (app: number): number => 1 + Math.floor(app / APPLICATIONS_TO_A_RANGE);

const ranges: Kind = {
  async prepare({ origin, cluster, commitApplications }, size) {
    const commit = await commitApplications(size, DIRECTORIES);
    const majors = range(1, majorOf(size - 1) + 1);
    await origin.createTags(majors.flatMap((major) => range(0, TAGS_TO_A_RANGE).map((at) => `${major}.0.${at}`)));
    await cluster.setHeads(Object.fromEntries(majors.map((major) => [`${major}.*`, commit])));
  },
  variantOf: (app) => ({ targetRevision: `${majorOf(app)}.*` }),
  async change({ origin, cluster }, app) {
    await origin.commit(editOfApp(app, randomUUID()));
    const payload = await origin.pushTag(`${majorOf(app)}.1.${Date.now()}`);
    await cluster.setHeads({ [`${majorOf(app)}.*`]: payload.after });
    return { payload, apps: [app] };
  },
};

const auto: Kind = {
  args: ['--default-paths', 'auto'],
  prepare: (fleet, size) => fleet.commitApplications(size, DIRECTORIES),
  change: (fleet, app) => fleet.changeOne(app),
};

export const KINDS = { globs, ranges, auto };
export type KindName = keyof typeof KINDS;
