import { expect, test } from 'vitest';
import { CASES as DOCTOR_CASES } from '../../analysis/doctor/cases.js';
import { FLEET } from '../../analysis/doctor/support.js';
import { waitUntil } from '../../rig/wait.js';
import type { World } from '../../rig/world.js';
import { AUTO_CASES } from '../../watch/auto/cases.js';

const CASES = [...DOCTOR_CASES, ...AUTO_CASES];

/** The cases on which the tests of `doctor` and `auto` rest, as the real repo server renders them. */
export function rendering(world: World) {
  async function rendered(name: string): Promise<string[]> {
    await world.argo.flushRedis();
    const url = new URL(`/api/v1/applications/${name}/manifests`, world.argo.webhookUrl);
    // The server refuses an Application that it has not heard of yet.
    const answer = await waitUntil(`Argo CD to know ${name}`, async () => {
      const response = await fetch(url);
      return response.status !== 403 && response.json();
    });
    expect(answer.error).toBeUndefined();
    return answer.manifests ?? [];
  }

  test.for(CASES)('Argo CD renders as the case says: $name', async (one) => {
    const fleet = await world.createFleet();
    const name = `kiosk-${CASES.indexOf(one)}`;
    const own = JSON.stringify(one).replaceAll('kiosk', name).replaceAll(FLEET, fleet.url);
    const { files, change, application, moves } = JSON.parse(own);
    const revision = application.spec.source?.targetRevision ?? 'main';

    fleet.commit(files, { branch: revision });
    await world.kubernetes.create({ ...application, metadata: { name, namespace: 'argocd' } });
    const before = await rendered(name);
    fleet.commit(change, { branch: revision });
    expect(String(await rendered(name)) !== String(before)).toBe(moves);
  });
}
