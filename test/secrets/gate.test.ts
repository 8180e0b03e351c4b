// Each message that Argo CD is known to give, by each way in which one comes, against all that the gate gives out.

import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { REFUSAL_LEAD } from '../../lib/argocd/status.js';
import { kubernetesEventOf } from '../../lib/gate/reporting/kubernetes-events.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { setScene } from '../gate/sets/scene.js';
import { explainWith, statusWith, VIEWS } from '../gate/status/support.js';
import { REPO, rolloutMap, startFleet } from '../rig/fleet.js';
import { leaksIn, MARKER } from './places.js';
import { RECORDED } from './recorded.js';

const CASES = RECORDED.filter(({ set }) => !set);
const NAMES = CASES.map(({ name }) => name);

const unzipped = (body: string): string =>
  body.replace(/H4sI[\w+/=]+/g, (packed) => gunzipSync(Buffer.from(packed, 'base64')).toString());

/** An Application for each case, which has the case's options and a password in its repoURL. */
async function start({ labels = {}, cases = CASES, ...parts } = {}) {
  const [stored, events] = [[], []];
  const memory = memoryTable();
  const table = { ...memory, put: (item, expected) => stored.push(item) && memory.put(item, expected) };
  const repoURL = `https://ci:${MARKER}@github.com/${REPO}`;
  const apps = cases.map(({ name, source }) => [
    name,
    {
      labels,
      spec: { source: { ...source, repoURL, chart: undefined, path: `apps/${name}`, targetRevision: 'main' } },
    },
  ]);
  const fleet = await startFleet(Object.fromEntries(apps), {
    ...parts,
    table,
    settings: { commitStatus: true, ...parts.settings },
    sinks: [(event) => void events.push(kubernetesEventOf(event, 0))],
  });

  /** All that was logged, queued, posted or kept in the cluster, and all that the commands show. */
  async function givenOut(): Promise<string> {
    const own = await Promise.all(['guards', 'rolloutstates'].map((kind) => fleet.cluster.listOwn(kind, 'argocd')));
    const statuses = await Promise.all(VIEWS.map((view) => statusWith(view, fleet)));
    const explained = await Promise.all(VIEWS.map((view) => explainWith(view, fleet, cases[0].name)));
    const posted = fleet.statusesOf((await fleet.cache(cases[0].name)).decision?.commit);
    return JSON.stringify([fleet.logs, fleet.sent, fleet.buried, events, posted, own, statuses, explained]);
  }

  return {
    ...{ ...fleet, stored, events, givenOut },
    /** Gives each Application its own message, in this patch. */
    async say(patchOf: (message: string, app) => object): Promise<void> {
      for (const { name, message } of cases) await fleet.edit(name, patchOf(message, await fleet.application(name)));
      await fleet.sweep();
      await fleet.sweep();
    },
    /** `told` is by default the reason that `status` gives for each Application. */
    async expectCausesAlone(told?: { app: string; reason: string }[]): Promise<void> {
      const reasons = told ?? (await statusWith(VIEWS[0], fleet)).applications;
      for (const { name, cause } of cases)
        expect(reasons.find(({ app }) => app === `argocd/${name}`).reason, name).toMatch(cause);
      expect(leaksIn((await givenOut()) + stored.map(({ body }) => unzipped(body)).join())).toEqual([]);
    },
  };
}

const unrenderable = (message: string) => ({
  metadata: { annotations: { 'argocd.argoproj.io/refresh': null } },
  status: { sync: { status: 'Unknown' }, conditions: [{ type: 'ComparisonError', message }] },
});
const failed = (message: string) => ({ status: { operationState: { phase: 'Failed', message } } });
const degraded = (message: string) => ({ status: { health: { status: 'Degraded', message } } });
const inRollout = () => ({ labels: { app: 'web' }, configMaps: [rolloutMap([{ name: 'all', soak: '1h' }])] });

describe('the gate tells the cause and no secret', () => {
  it.for(['guard', 'refresh'])('of a render that fails in mode %s', async (defaultMode) => {
    const rig = await start({ settings: { defaultMode } });
    await rig.push(...NAMES);
    await rig.say(unrenderable);
    await rig.expectCausesAlone();
    expect(rig.events.filter((event) => event?.type === 'Warning')).toHaveLength(CASES.length);
  });

  it('of a sync that fails', async () => {
    const rig = await start(inRollout());
    await rig.push(...NAMES);
    await rig.sweep();
    await rig.argo();
    await rig.say(failed);
    await rig.expectCausesAlone();
  });

  it('of a sync that waits to retry', async () => {
    const rig = await start();
    await rig.push(...NAMES);
    await rig.argo();
    await rig.say((message, { status }) => ({
      operation: status.operationState.operation,
      status: { operationState: { phase: 'Running', message } },
    }));
    await rig.expectCausesAlone();
  });

  it('of a dry run that fails', async () => {
    const rig = await start({ settings: { defaultOnDrift: 'hold' } });
    for (const name of NAMES) await rig.drift(name);
    await rig.push(...NAMES);
    await rig.argo();
    await rig.say(failed);
    await rig.expectCausesAlone();
  });

  it('of ill health in a rollout', async () => {
    const rig = await start(inRollout());
    await rig.push(...NAMES);
    await rig.sweep();
    await rig.step();
    await rig.say(degraded);
    const [{ spec }] = await rig.cluster.listOwn('rolloutstates', 'argocd');
    await rig.expectCausesAlone(spec.members.map(({ app, staging }) => ({ app, reason: staging.failure })));
  });

  it('of any other error on the Application', async () => {
    const rig = await start();
    await rig.say((message) => ({ status: { conditions: [{ type: 'InvalidSpecError', message }] } }));
    await rig.expectCausesAlone();
  });

  it('of a hydration that fails', async () => {
    const rig = await start();
    await rig.say((message, { spec: { source } }) => ({
      spec: {
        source: null,
        sourceHydrator: { drySource: source, syncSource: { targetBranch: 'main', path: source.path } },
      },
      status: { sourceHydrator: { currentOperation: { phase: 'Failed', message } } },
    }));
    const { applications } = await statusWith(VIEWS[0], rig);
    await rig.expectCausesAlone(
      applications.map(({ app, problems }) => ({ app, reason: problems.map(({ message }) => message).join() })),
    );
  });

  it('of sources that have been edited since', async () => {
    const rig = await start({ cases: CASES.filter(({ name }) => name === 'values-in-fail-0') });
    await rig.say((message, { spec: { source } }) => ({
      spec: { source: { helm: null } },
      status: { ...unrenderable(message).status, operationState: null, sync: { comparedTo: { source } } },
    }));
    const { problems } = await explainWith(VIEWS[0], rig, 'values-in-fail-0');
    expect(problems[0].message).toContain('bad password *** and ***');
  });

  it('of a rollback that fails', async () => {
    const [{ name, message, cause }] = CASES;
    const rig = await start({ cases: [CASES[0]] });
    await rig.push(name);
    await rig.step();
    const { getApplication } = rig.cluster;
    rig.cluster.getApplication = async (...key) => {
      const app = await getApplication(...key);
      const state = app.status.operationState;
      if (state?.operation.initiatedBy.username) Object.assign(state, { phase: 'Failed', message });
      return app;
    };
    const end = await rig.rollBack(name);
    expect(end.cause).toMatch(cause);
    expect(leaksIn(end.cause)).toEqual([]);
  });

  it.for(RECORDED.filter(({ set }) => set))('of an ApplicationSet, for $name', async ({ message, set, cause }) => {
    const scene = await setScene({ shops: { files: [{ path: 'envs/*.json' }] } });
    scene.set('shops').spec.generators.push(...(set.generators ?? []));
    scene.set('shops').status = { conditions: [{ type: 'ErrorOccurred', status: 'True', message }] };
    await scene.pushed({ 'envs/dev.json': '{' });
    for (const _ of [1, 2, 3]) await scene.sweep();
    const notices = await scene.notices();
    expect(notices[0].message).toMatch(cause);
    expect(leaksIn(JSON.stringify([notices, scene.logs, scene.calls.table, await scene.guard()]))).toEqual([]);
  });
});

it("writes Argo CD's conditions back as they were", async () => {
  const [{ name, message }] = CASES;
  const rig = await start({ cases: [CASES[0]] });
  const warning = { type: 'RepeatedResourceWarning', message };
  await rig.edit(name, { status: { conditions: [warning, { type: 'SyncError', message: `${REFUSAL_LEAD}no.` }] } });
  await rig.push(name);
  expect((await rig.application(name)).status.conditions).toEqual([warning]);
});

it.for([
  ['render', unrenderable],
  ['sync', failed],
] as const)('shows no secret that an earlier release stored of a failed %s', async ([kind, patchOf]) => {
  const PLACEHOLDER = 'it did not work';
  const { name, message } = CASES.find((one) => one.name === 'base-password-0');
  const rig = await start({ cases: [{ name, message: PLACEHOLDER }], ...inRollout() });
  await rig.push(name);
  await rig.sweep();
  if (kind === 'sync') await rig.argo();
  await rig.say(patchOf);

  const asBefore = (text: string) => text.replaceAll(PLACEHOLDER, JSON.stringify(message).slice(1, -1));
  for (const { partition, sort } of [...rig.stored]) {
    const item = await rig.table.get({ partition, sort });
    if (item) await rig.table.put({ ...item, body: asBefore(item.body) });
  }
  const [progress] = await rig.cluster.listOwn('rolloutstates', 'argocd');
  await rig.cluster.putOwn('rolloutstates', JSON.parse(asBefore(JSON.stringify(progress))));
  expect(leaksIn(JSON.stringify(rig.stored))).not.toEqual([]);

  const shown = await Promise.all(VIEWS.flatMap((view) => [statusWith(view, rig), explainWith(view, rig, name)]));
  expect(shown.at(-1).reason).toMatch(/acme\/none\.git.* not found/);
  await rig.sweep();
  expect(leaksIn(JSON.stringify([shown, rig.logs, rig.events]))).toEqual([]);
});
