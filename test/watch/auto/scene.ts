import { startPipeline } from '../../gate/harness.js';
import { AUTO, kustomization } from './support.js';

export const own = (name: string, ...bases: string[]) => ({
  [`apps/${name}/kustomization.yaml`]: `${kustomization('cm.yaml', ...bases.map((base) => `../../${base}`))}namespace: ${name}\n`,
});

/** Applications with `auto` and no paths annotation, each a kustomization on `base`. Nothing uses `extra` yet. */
export async function startAuto(apps: Record<string, object>, options = {}) {
  const bases = {
    'base/kustomization.yaml': kustomization('cm.yaml'),
    'extra/kustomization.yaml': kustomization('./cm.yaml'),
    'extra/cm.yaml': 'extra',
  };
  const files = Object.assign(bases, ...Object.keys(apps).map((name) => own(name, 'base')), options.files);
  const withAuto = Object.entries(apps).map(([name, app]) => [name, { paths: null, annotations: AUTO, ...app }]);
  const pipeline = await startPipeline(Object.fromEntries(withAuto), { ...options, files });

  /** The Applications that get a new target through `act`. */
  async function movedBy(act: () => Promise<unknown>): Promise<string[]> {
    pipeline.forgetCalls();
    await act();
    return pipeline.logs.flatMap(({ message, app }) => (message === 'decided' ? app.split('/')[1] : [])).sort();
  }
  return {
    ...pipeline,
    movedBy,
    moves: (changes: object, seconds?: number) =>
      movedBy(() => pipeline.deliver(pipeline.push(changes)).then(() => pipeline.drain(seconds))),
    blobsRead: (): number => pipeline.calls.github.filter(({ path }) => path.includes('/git/blobs/')).length,
  };
}
