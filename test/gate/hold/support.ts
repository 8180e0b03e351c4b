import { hold, unhold } from '../../../lib/gate/hold/on-call.js';
import { kubernetesEvents } from '../../../lib/gate/kubernetes-events.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { startPipeline } from '../harness.js';

export const NOW = Date.parse('2030-01-01T12:00:00Z');

export const holdMap = (data: object, name = 'freeze', label = 'true') => ({
  metadata: {
    namespace: 'argocd',
    name,
    labels: { 'pathgate/hold': label },
    creationTimestamp: '2030-01-01T11:00:00Z',
  },
  data,
});

/** Writes to the list that a memory cluster reads, with the API server's preconditions. */
export function configMapWriter(configMaps) {
  let version = 0;
  const indexOf = ({ metadata }) => configMaps.findIndex((one) => one.metadata.name === metadata.name);
  const conflicts = (configMap) =>
    configMaps[indexOf(configMap)]?.metadata.resourceVersion !== configMap.metadata.resourceVersion;
  return {
    async putConfigMap(configMap) {
      if (conflicts(configMap)) return 'conflict';
      const stored = { ...configMap, metadata: { ...configMap.metadata, resourceVersion: `${++version}` } };
      configMaps[indexOf(configMap) < 0 ? configMaps.length : indexOf(configMap)] = stored;
      return 'written';
    },
    async deleteConfigMap(configMap) {
      if (conflicts(configMap)) return 'conflict';
      configMaps.splice(indexOf(configMap), 1);
      return 'written';
    },
  };
}

/** The pipeline with its sink for Events, and a person on call. `events` has every attempt, repeated ones too. */
export async function startOnCall(apps, { configMaps = [], settings = {} } = {}) {
  const events = [];
  const writer = { createEvent: async (event) => void events.push(event) };
  let posting: ReturnType<typeof kubernetesEvents>;
  const pipeline = await startPipeline(apps, {
    configMaps,
    wiring: { settings, sinks: [(event) => posting?.sink(event)] },
  });
  const log = Object.fromEntries(
    ['info', 'warn'].map((level) => [level, (message) => pipeline.logs.push({ level, message })]),
  );
  const restartEvents = () => {
    posting = kubernetesEvents(writer, { ...pipeline.context, table: pipeline.table, log });
  };
  restartEvents();
  const cluster = { ...pipeline.cluster, ...configMapWriter(configMaps), async createEvent() {} };
  const onCall = { cluster, clock: pipeline.clock, settings: REFRESH_SETTINGS };
  const named = (names: string[]) => Promise.all(names.map(pipeline.application));
  return {
    ...pipeline,
    ...{ configMaps, events, writer, restartEvents },
    flush: (patience = 10_000) => posting.flush(patience),
    hold: async (names: string[], note = {}) =>
      hold(onCall, await named(names), { by: 'sre', reason: 'incident', since: pipeline.clock.now(), ...note }),
    unhold: async (names: string[]) => unhold(onCall, await named(names), {}),
    pin: async (name: string) => (await pipeline.application(name)).spec.source.targetRevision,
    /** Pushes a change to these Applications, and gives the commit. */
    async change(...names: string[]) {
      const text = `${pipeline.repository.head()}`;
      await pipeline.deliver(pipeline.push(Object.fromEntries(names.map((name) => [`apps/${name}/cm.yaml`, text]))));
      await pipeline.drain(0);
      return pipeline.repository.head();
    },
  };
}
