// What the guard adds to a write that is no auto-sync, on a real API server.
import pMap from 'p-map';
import { asApplication } from '../../lib/argocd/application.js';
import { probeFor, verdictIn } from '../../lib/gate/guard/proof.js';
import type { Kubernetes } from '../../test/rig/kubernetes.js';
import { APPLICATIONS, manifestOf, statusOf } from '../scene/application.js';
import { startGuardedKubernetes } from '../scene/fleet.js';
import { largeGuard, repoUrlOf } from '../scene/large-guard.js';
import { nameOf } from '../scene/layout.js';
import type { Settings } from '../settings.js';
import { using } from '../support/lifetime.js';
import { millisecondsOf, percentile, range, repeat, type Timing, timingOf } from '../support/statistics.js';
import { patiently } from '../support/wait.js';

const WRITTEN = 50;
const WARM_UPS = 100;
/** A write takes milliseconds, and a difference of a few hundredths needs many. */
const PAIRS_A_SAMPLE = 50;
/** The policy does not match this group, whose name is as long as Argo CD's. */
const TWIN_GROUP = 'twin-cd.dev';
const COLLECTIONS = { guarded: APPLICATIONS, unguarded: APPLICATIONS.replace('argoproj.io', TWIN_GROUP) };
type SideName = keyof typeof COLLECTIONS;
const SIDES = Object.keys(COLLECTIONS) as SideName[];

export interface GuardOverhead extends Record<SideName, Timing> {
  /** The median over the pairs of what the guard adds, as a share of the write without it. */
  added: number;
  /** That median lies between these, with a confidence of 95%. */
  interval: [number, number];
  guardBytes: number;
}

/** The same Applications twice: as Argo CD's kind, and as a copy of its CRD. */
async function createTwins(kubernetes: Kubernetes): Promise<void> {
  const { kind, spec } = await kubernetes.get('CustomResourceDefinition', 'applications.argoproj.io');
  await kubernetes.create({
    kind,
    metadata: { name: `applications.${TWIN_GROUP}` },
    spec: { ...spec, group: TWIN_GROUP },
  });
  await patiently('the copy of the CRD', () => kubernetes.request('GET', COLLECTIONS.unguarded).catch(() => undefined));
  for (const collection of Object.values(COLLECTIONS)) {
    const apiVersion = collection.split('/').slice(2, 4).join('/');
    const create = (app: number): Promise<unknown> => {
      const [manifest, status] = [manifestOf(app, repoUrlOf(app)), statusOf(app, repoUrlOf(app), 'a'.repeat(40))];
      return kubernetes.request('POST', collection, { ...manifest, apiVersion, status });
    };
    await pMap(range(0, WRITTEN), create, { concurrency: 8 });
  }
}

/** Whether the guard refuses an auto-sync on its own side, and leaves the other alone. */
async function isGuardedOnOneSide(kubernetes: Kubernetes): Promise<boolean> {
  const app = asApplication(await kubernetes.get('Application', nameOf(0)));
  const verdictOn = (side: SideName): Promise<string | undefined> =>
    kubernetes.request('PATCH', `${COLLECTIONS[side]}/${nameOf(0)}?dryRun=All`, app && probeFor(app)).then(
      () => 'allowed',
      (error: Error) => verdictIn(error.message),
    );
  return (await verdictOn('guarded')) === 'guarded' && (await verdictOn('unguarded')) === 'allowed';
}

/** The controller's commonest write: it has compared the Application with a new commit. */
async function timePair(kubernetes: Kubernetes, round: number): Promise<Record<SideName, number>> {
  const revision = String(round).padStart(40, '0');
  const status = { reconciledAt: new Date().toISOString().replace(/\.\d+/, ''), sync: { revision } };
  const times = { guarded: 0, unguarded: 0 };
  // The second of a pair is a little quicker.
  for (const side of round % 2 ? SIDES : SIDES.toReversed()) {
    const writing = kubernetes.request('PATCH', `${COLLECTIONS[side]}/${nameOf((round >> 1) % WRITTEN)}`, { status });
    times[side] = await millisecondsOf(() => writing);
    if ((await writing).status.sync.revision !== revision) throw new Error('The status was not written.');
  }
  return times;
}

export function measureGuard({ samples, largeFleet }: Settings): Promise<GuardOverhead> {
  return using(startGuardedKubernetes(), async (kubernetes) => {
    await createTwins(kubernetes);
    const guard = await kubernetes.patch('Guard', 'default', { spec: largeGuard(largeFleet) });
    await patiently('the guard to be in force', () => isGuardedOnOneSide(kubernetes));
    const all = await repeat(WARM_UPS + samples * PAIRS_A_SAMPLE, (round) => timePair(kubernetes, round));
    const pairs = all.slice(WARM_UPS);
    const shares = pairs.map(({ guarded, unguarded }) => guarded / unguarded - 1);
    // The rank of a median is binomial, with a standard deviation of half the root of the count.
    const margin = (1.96 * 50) / Math.sqrt(pairs.length);
    return {
      guarded: timingOf(pairs.map(({ guarded }) => guarded)),
      unguarded: timingOf(pairs.map(({ unguarded }) => unguarded)),
      added: percentile(shares, 50),
      interval: [percentile(shares, 50 - margin), percentile(shares, 50 + margin)],
      guardBytes: JSON.stringify(guard).length,
    };
  });
}
