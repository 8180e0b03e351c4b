import { expect } from 'vitest';
import { startPipeline } from '../../gate/harness.js';
import { kustomization } from './support.js';

export const own = (name: string, ...bases: string[]) => ({
  [`apps/${name}/kustomization.yaml`]: `${kustomization('cm.yaml', ...bases.map((base) => `../../${base}`))}namespace: ${name}\n`,
});

/** Applications with no paths annotation, each a kustomization on `base`. Nothing uses `extra` yet. */
export async function startAuto(apps: Record<string, object>, options = {}) {
  const bases = {
    'base/kustomization.yaml': kustomization('cm.yaml'),
    'extra/kustomization.yaml': kustomization('./cm.yaml'),
    'extra/cm.yaml': 'extra',
  };
  const files = Object.assign(bases, ...Object.keys(apps).map((name) => own(name, 'base')), options.files);
  const withAuto = Object.entries(apps).map(([name, app]) => [name, { paths: null, ...app }]);
  const pipeline = await startPipeline(Object.fromEntries(withAuto), { ...options, files });

  /** The Applications for which `act` finds a change. Each must have been patched, and is then synced. */
  async function movedBy(act: () => Promise<unknown>): Promise<string[]> {
    pipeline.forgetCalls();
    await act();
    const names = pipeline.logged('decided').map(({ app }) => app.split('/')[1]);
    expect(new Set(pipeline.patched())).toEqual(new Set(names));
    await Promise.all(names.map(pipeline.sync));
    await pipeline.drain(names.length > 0 ? 1 : 0);
    return names.sort();
  }
  return {
    ...pipeline,
    movedBy,
    moves: (changes: object) => movedBy(() => pipeline.pushed(changes)),
    blobsRead: (): number => pipeline.calls.github.flatMap(({ blobs = [] }) => blobs).length,
  };
}
