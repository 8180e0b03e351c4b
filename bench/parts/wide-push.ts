// One push that edits a file in each of many Applications, while GitHub counts its limits.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { startLambdaSide } from '../scene/lambda-side.js';
import { editOfApp, editOfImage, FEW_FILES, filesOf, OTHER_REPOSITORY, REPOSITORY, SHARERS } from '../scene/layout.js';
import type { Side } from '../scene/side.js';
import { type StandInFleet, startStandInFleet } from '../scene/stand-in/fleet.js';
import { startSteeredServe } from '../scene/steered-serve.js';
import { using } from '../support/lifetime.js';
import { range, repeat, type Timing, timingOf } from '../support/statistics.js';

export const WIDE_PUSH = 1000;
const EDITS = { manifest: editOfApp, kustomization: editOfImage };
const WARM_UPS = 10;
const SAMPLES = 7;
/** Between two pushes to the other repository, which spend the same credential's limits. */
const PAUSE_MS = 250;

export interface Cost {
  /** To GitHub, by all functions, until all the push's work is over. */
  calls: number;
  /** Those that GitHub refused. */
  limited: number;
  /** From the delivery to the last permit. */
  seconds: number;
}

type Edit = keyof typeof EDITS;

export interface WidePush {
  /** Each push finds every function cold. */
  lambda: Record<Edit, Cost>;
  /** With the milliseconds of pushes to another repository. The local Lambda runs one plan at a time, unlike AWS. */
  serve: Record<Edit, Cost & { other: Record<'alone' | 'beside', Timing> }>;
}

const forEachEdit = async <T>(measure: (edit: Edit) => Promise<T>): Promise<Record<Edit, T>> => ({
  manifest: await measure('manifest'),
  kustomization: await measure('kustomization'),
});

/** `meanwhile` is repeated from the delivery to the last permit. */
async function pushToAll(
  fleet: StandInFleet,
  side: Side,
  size: number,
  edit: Edit,
  meanwhile: () => Promise<unknown> = () => sleep(PAUSE_MS),
): Promise<Cost> {
  const [apps, value] = [range(0, size), randomUUID()];
  const change = await fleet.change(Object.assign({}, ...apps.map((app) => EDITS[edit](app, value))), apps);
  await fleet.origin.takeCalls();
  let isOver = false;
  const timing = fleet.time(side, change).finally(() => {
    isOver = true;
  });
  const repeated = async (): Promise<void> => {
    while (!isOver) await meanwhile();
  };
  const [{ milliseconds }] = await Promise.all([timing, repeated()]);
  await side.finished(change);
  const calls = await fleet.origin.takeCalls();
  return {
    calls: calls.filter(({ path }) => !path.includes(OTHER_REPOSITORY)).length,
    limited: calls.filter(({ status }) => status === 403 || status === 429).length,
    seconds: milliseconds / 1000,
  };
}

function withFleet<T>(size: number, measure: (fleet: StandInFleet) => Promise<T>): Promise<T> {
  return using(startStandInFleet({ limits: {} }), async (fleet) => {
    await fleet.commitApplications(size, { filesEach: FEW_FILES });
    await fleet.add(size);
    return measure(fleet);
  });
}

function onLambda(fleet: StandInFleet, size: number): Promise<WidePush['lambda']> {
  return using(startLambdaSide(fleet, size), (side) =>
    forEachEdit(async (edit) => {
      await side.deployment.restart();
      return pushToAll(fleet, side, size, edit);
    }),
  );
}

async function onServe(fleet: StandInFleet, size: number): Promise<WidePush['serve']> {
  const other = size;
  const repoURL = fleet.github.repoUrl.replace(REPOSITORY, OTHER_REPOSITORY);
  // The stand-in cluster knows heads by the ref alone.
  async function pushToOther(files: Record<string, string>): ReturnType<StandInFleet['changeOne']> {
    const payload = await fleet.origin.pushToOther(files);
    await fleet.cluster.setHeads({ HEAD: payload.after });
    return { payload, apps: [other] };
  }
  await pushToOther(filesOf([other - (other % SHARERS), other], { filesEach: FEW_FILES }));
  await fleet.add(1, () => ({ repoURL, targetRevision: 'HEAD' }));

  return using(startSteeredServe(fleet), async (side) => {
    async function timeOther(): Promise<number> {
      const { milliseconds } = await fleet.time(side, await pushToOther(editOfApp(other, randomUUID())));
      await sleep(PAUSE_MS);
      return milliseconds;
    }
    await side.idle();
    await repeat(WARM_UPS, timeOther);
    return forEachEdit(async (edit) => {
      await side.idle();
      const [alone, beside] = [await repeat(SAMPLES, timeOther), [] as number[]];
      const cost = await pushToAll(fleet, side, size, edit, async () => beside.push(await timeOther()));
      return { ...cost, other: { alone: timingOf(alone), beside: timingOf(beside) } };
    });
  });
}

export async function measureWidePush(size: number): Promise<WidePush> {
  return {
    serve: await withFleet(size, (fleet) => onServe(fleet, size)),
    lambda: await withFleet(size, (fleet) => onLambda(fleet, size)),
  };
}
