import { explain } from '../../../lib/gate/status/explain.js';
import { readFleetStatus } from '../../../lib/gate/status/fleet.js';
import { readOverview } from '../../../lib/gate/status/overview.js';

export const VIEWS = ['the table and the cluster', 'the cluster alone', 'the table alone'] as const;
export const [BOTH, CLUSTER, TABLE] = VIEWS;

type View = (typeof VIEWS)[number];

async function overviewWith(view: View, { context: { settings, store, cluster }, clock, guard }) {
  const report = view === CLUSTER ? (await guard()).lastSweep : (await store.sweeps.get('last')).value;
  const reached = { ...(view !== CLUSTER && { store }), ...(view !== TABLE && { cluster }) };
  return readOverview({ name: 'the test', settings, report, ...reached }, clock.now());
}

export const statusWith = async (view: View, fleet) => readFleetStatus(await overviewWith(view, fleet));
export const explainWith = async (view: View, fleet, name: string) => explain(await overviewWith(view, fleet), name, 5);
