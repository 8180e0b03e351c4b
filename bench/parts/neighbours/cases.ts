// The bad neighbours of a healthy Application, and how each is kept active.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from '../../../lib/common/limits.js';
import { USUAL_REF } from '../../scene/application.js';
import { FEW_FILES } from '../../scene/layout.js';
import { GONE_FOLDER } from '../../scene/stand-in/applications.js';
import type { StandInFleet } from '../../scene/stand-in/fleet.js';
import { addPreviews, BRANCHES } from '../../scene/stand-in/previews.js';
import type { SteeredServe } from '../../scene/steered-serve.js';
import { now } from '../../support/clock.js';
import { patiently, promptly } from '../../support/wait.js';

export const HEALTHY = 100;
const SLOW_CALL_MS = 150;
const FAILING = 30;
const FAILING_PATCH_MS = 10_000;
const LARGE_TREE_FILES = 50_000;
const FOLDERS_GONE = 20;
const RETRIES_BEGIN_MS = 500;
const RANGE = '1.*';
const TAG_LISTING = '/git/matching-refs/tags/?$';
const FAILING_FOLDER = 'failing';
const HUGE_FOLDER = 'huge';

export interface Neighbour {
  /** Makes it active, just before a push. */
  stir?(): Promise<unknown>;
  /** Whether it was active at that time. This is asked once the healthy Application has been written. */
  wasActive(time: number): Promise<boolean>;
  /** Undoes `stir`. */
  calm?(): Promise<unknown>;
}

export interface Case {
  /** What the push is beside. */
  label: string;
  /** Fills the repository, for the pushes alone and for those beside the neighbour. */
  prepare(fleet: StandInFleet): Promise<unknown>;
  /** Brings the neighbour in, between the two. */
  arrive(fleet: StandInFleet, side: SteeredServe): Promise<Neighbour>;
}

const sweep: Case = {
  label: `a sweep of ${BRANCHES} branches`,
  prepare: (fleet) => fleet.commitApplications(HEALTHY + BRANCHES).then(() => fleet.origin.setLatency(SLOW_CALL_MS)),
  async arrive(fleet, side) {
    const { origin } = fleet;
    await origin.setLatency(0);
    await addPreviews(fleet);
    await side.sweep();
    await origin.setLatency(SLOW_CALL_MS);
    let ended: () => Promise<unknown>;
    return {
      async stir() {
        ended = await side.startSweep();
        await promptly('the sweep to call GitHub', () => origin.waitingAt(now()));
      },
      wasActive: async (time) => (await origin.waitingAt(time)) > 0,
      calm: () => ended().then(side.idle),
    };
  },
};

const hangingTags: Case = {
  label: 'a listing of tags that hangs',
  prepare: (fleet) => fleet.commitApplications(HEALTHY + 1),
  async arrive({ origin, cluster, add }, side) {
    let version = 0;
    const pushTag = () => origin.pushTag(`1.0.${version++}`);
    await cluster.setHeads({ [RANGE]: (await pushTag()).after });
    await add(1, () => ({ targetRevision: RANGE }));
    await side.sweep();
    return {
      async stir() {
        await origin.hold(TAG_LISTING);
        await side.deliver({ payload: await pushTag(), apps: [] });
        await promptly('the listing of the tags', () => origin.waitingAt(now()));
      },
      wasActive: async (time) => (await origin.waitingAt(time)) > 0,
      calm: () => origin.stopHolding().then(side.idle),
    };
  },
};

/** `isRetry`: the pushes come once each patch has failed, and not while it hangs for the first time. */
function failingPatches(isRetry: boolean): Case {
  const edit = () => ({ [`${FAILING_FOLDER}/settings.yaml`]: randomUUID() });
  return {
    label: isRetry ? `the retries of ${FAILING} patches that hang and fail` : `${FAILING} patches that hang`,
    prepare: (fleet) => fleet.origin.commit(edit()).then(() => fleet.commitApplications(HEALTHY)),
    async arrive(fleet, side) {
      const { cluster } = fleet;
      const apps = await fleet.add(FAILING, () => ({ path: FAILING_FOLDER, paths: '.' }));
      await side.sweep();
      async function fail(): Promise<void> {
        const change = await fleet.change(edit(), []);
        await cluster.failPatches(apps, FAILING_PATCH_MS);
        await side.deliver(change);
        await side.finished(change);
      }
      const hanging = (): Promise<number> => promptly('a patch to hang', () => cluster.hangingAt(now()));
      const wasActive = async (time: number): Promise<boolean> => (await cluster.hangingAt(time)) > 0;
      if (!isRetry)
        return { stir: () => fail().then(hanging), wasActive, calm: () => cluster.mendPatches().then(side.idle) };
      await fail();
      await patiently('each patch to fail', async () => (await cluster.countFailed()) === FAILING);
      // Retries come both from their own timers and from the sweep.
      const sweepAndCount = async (): Promise<number> => {
        await (await side.startSweep())();
        await sleep(RETRIES_BEGIN_MS);
        return cluster.hangingAt(now());
      };
      return { stir: () => patiently('a retry', sweepAndCount), wasActive };
    },
  };
}

/** Applications in a large tree, of which pathgate cannot tell what they read in this folder. */
function unreadable(label: string, count: number, path: string): Case {
  const width = Math.ceil(Math.cbrt(LIMITS.treeEntries)) + 1;
  return {
    label,
    async prepare(fleet) {
      await fleet.commitApplications(LARGE_TREE_FILES / FEW_FILES, { filesEach: FEW_FILES });
      if (path !== HUGE_FOLDER) return;
      await fleet.cluster.setHeads({ [USUAL_REF]: await fleet.origin.commitNested(path, [width, width, width]) });
    },
    async arrive(fleet, side) {
      await fleet.add(count, () => ({ path, paths: '.', directory: { recurse: true } }));
      await side.sweep();
      return {
        wasActive: async () => (await side.caches()).filter(({ heads }) => heads[0]?.fallback).length === count,
        calm: side.idle,
      };
    },
  };
}

export const CASES = {
  sweep,
  'hanging-tags': hangingTags,
  'hanging-patches': failingPatches(false),
  'retried-patches': failingPatches(true),
  'folders-gone': unreadable(`${FOLDERS_GONE} Applications whose folder is gone`, FOLDERS_GONE, GONE_FOLDER),
  'over-limit': unreadable('an Application with too many files to read', 1, HUGE_FOLDER),
} satisfies Record<string, Case>;

export type CaseName = keyof typeof CASES;
