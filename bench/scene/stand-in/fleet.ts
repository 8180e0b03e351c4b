import { randomUUID } from 'node:crypto';
import { undoOnFailure } from '../../../test/rig/processes.js';
import { now } from '../../support/clock.js';
import type { Remote } from '../../support/own-process.js';
import { range } from '../../support/statistics.js';
import { patiently } from '../../support/wait.js';
import { USUAL_REF, type Variant } from '../application.js';
import { type Directories, editOfApp, type Files } from '../layout.js';
import { type Origin, type OriginOptions, startOrigin } from '../origin/origin.js';
import type { Change, Side, Surroundings } from '../side.js';
import { type ApiServer, startApiServer } from './api-server.js';

/** A repository, and a stand-in API server that is empty at first. It can hold any fleet, and can be made to fail. */
export interface StandInFleet extends Surroundings {
  origin: Remote<Origin>;
  cluster: Remote<ApiServer>;
  /** Gives the commit. */
  commitApplications(count: number, directories?: Directories): Promise<string>;
  /** They take the next numbers, which it gives. */
  add(count: number, variantOf?: (nth: number) => Variant): Promise<number[]>;
  /** Pushes to the usual ref. */
  change(files: Files, apps: number[]): Promise<Change>;
  changeOne(app: number): Promise<Change>;
  /** When the delivery was sent, and the milliseconds from then until the last permit for its commit arrived. */
  time(side: Side, change: Change): Promise<{ sentAt: number; milliseconds: number }>;
  stop(): Promise<unknown>;
}

export async function startStandInFleet(options?: OriginOptions): Promise<StandInFleet> {
  const origin = await startOrigin(options);
  const github = await origin.addresses();
  const cluster = await undoOnFailure(origin.stop, () => startApiServer(github.repoUrl));

  async function change(files: Files, apps: number[]): Promise<Change> {
    const payload = await origin.push(files);
    await cluster.setHeads({ [USUAL_REF]: payload.after });
    return { payload, apps };
  }

  return {
    origin,
    cluster,
    github,
    kubeconfig: await cluster.kubeconfig(),
    async commitApplications(count, directories) {
      const commit = await origin.commitApplications(0, count, directories);
      await cluster.setHeads({ [USUAL_REF]: commit });
      return commit;
    },
    async add(count, variantOf = () => ({})) {
      const first = await cluster.count();
      await cluster.add(range(0, count).map(variantOf));
      return range(first, first + count);
    },
    change,
    changeOne: (app) => change(editOfApp(app, randomUUID()), [app]),
    async time(side, { payload, apps }) {
      const sentAt = now();
      await side.deliver({ payload, apps });
      const writtenAt = await patiently(`a permit for each of ${apps.length} Applications`, () =>
        cluster.permittedAt(apps, payload.after),
      );
      return { sentAt, milliseconds: writtenAt - sentAt };
    },
    stop: () => Promise.all([cluster.stop(), origin.stop()]),
  };
}
