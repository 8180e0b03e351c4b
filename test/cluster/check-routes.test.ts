import { expect, test } from 'vitest';
import { type Scene, startScene, textOf } from './check/scene.js';
import { useWorld } from './set-up.js';

// Calls with no route hang until their time-outs, so each test has a stack of its own, and they wait together.
const world = useWorld({ controller: false, auth: true, hasRights: false, validated: ['Application'] });

async function start(installation: string, onTestFinished): Promise<Scene> {
  const scene = await startScene(world, installation, { pullRequests: false });
  onTestFinished(scene.stop);
  await Promise.all([scene.install(), scene.createApp()]);
  return scene;
}

/** The first sweep and `check` run together. Gives what `check` finds. */
async function meet(scene: Scene, says: string) {
  const [{ broken }] = await Promise.all([scene.check(), scene.stack.sweep().catch(() => {})]);
  const [told, fires] = [await scene.status(), await scene.stack.alarmFires('links-broken')];
  expect({ ...told, fires }).toEqual({ status: 1, notices: expect.stringMatching(says), fires: true });
  return broken;
}

test.concurrent('a private endpoint', async ({ onTestFinished }) => {
  const scene = await start('private', onTestFinished);
  const network = scene.eks.description.resourcesVpcConfig;
  Object.assign(network, { endpointPublicAccess: false, endpointPrivateAccess: true });
  const broken = await meet(scene, 'no answer in 20 s. EKS says that its endpoint is private');
  expect(broken).toMatchObject([{ link: 'cluster', where: ['sweep', 'apply'] }]);

  const [, vpcId, clusterSecurityGroupId] = /set vpcId to (\S+), .* clusterSecurityGroupId to (\S+),/.exec(
    broken[0].message,
  );
  await scene.redeploy({ vpcId, subnetIds: network.subnetIds, clusterSecurityGroupId });
  expect(scene.stack.resources('AWS::EC2::SecurityGroupIngress')).toMatchObject([
    { GroupId: network.clusterSecurityGroupId },
  ]);
  await scene.expectCured();
});

test.concurrent('no route to AWS', async ({ onTestFinished }) => {
  const scene = await start('cut-off', onTestFinished);
  const { cut } = scene.stack.aws;
  const workers = ['sweep', 'plan', 'apply'];
  for (const name of workers) cut.add(name);
  const broken = await meet(scene, 'may not reach the table. Run "pathgate check"');
  expect(broken.map(({ link }) => link)).toEqual(expect.arrayContaining(['table', 'queues', 'cluster', 'alarms']));
  expect(broken.find(({ link }) => link === 'table').where).toEqual(workers);
  for (const link of broken.filter((one) => !['argocd', 'github'].includes(one.link)))
    expect(textOf(link)).toContain('no route to AWS');
  expect(scene.stack.functions.sweep.output()).toMatch(/a link is broken.*no route to AWS/);

  cut.clear();
  await scene.expectCured();
});
