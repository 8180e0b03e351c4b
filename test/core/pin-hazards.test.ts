import { describe, expect, test } from 'vitest';
import { configOf } from '../../lib/core/config/config.js';
import { application, codesOf, examine } from '../doctor/support.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';

const PIN = { 'pathgate/mode': 'pin' };
const NAME = 'ARGOCD_APP_SOURCE_TARGET_REVISION';
const UPDATER = 'argocd-image-updater.argoproj.io';
const read = ({ annotations, ...options }) => {
  const { problem, caveat } = configOf(
    application({ annotations: { ...PIN, ...annotations }, ...options }),
    REFRESH_SETTINGS,
  );
  return [problem?.code, caveat?.code];
};
const FINE = [undefined, undefined];

describe("the variable for a source's revision", () => {
  const CODE = 'pin-revision-variable';
  const expanding = (value) => [
    { helm: { valueFiles: ['a.yaml', value] } },
    { helm: { fileParameters: [{ name: 'a', path: value }] } },
    { helm: { parameters: [{ name: 'a', value, forceString: true }] } },
    { kustomize: { images: [value] } },
    { kustomize: { commonLabels: { a: value } } },
    { kustomize: { commonAnnotations: { a: value }, commonAnnotationsEnvsubst: true } },
    { directory: { jsonnet: { tlas: [{ name: 'a', value }] } } },
    { directory: { jsonnet: { extVars: [{ name: 'a', value }] } } },
    { plugin: { env: [{ name: 'a', value }] } },
  ];
  const [used] = expanding(`$${NAME}`);

  test.for([`a-$${NAME}.b`, `a\${${NAME}}b`, `$$$${NAME}`])(
    'as %s gets no first pin, wherever it is expanded',
    (value) => {
      for (const source of expanding(value))
        expect(read({ source }), JSON.stringify(source)).toEqual([CODE, undefined]);
    },
  );

  test('does no harm where it is not expanded, is another name, or is of a source that gets no pin', () => {
    const value = `$${NAME}`;
    const sources = [
      ...[`$$${NAME}`, `$${NAME}_2`, NAME].flatMap(expanding),
      { helm: { values: value, valuesObject: { a: value } } },
      { kustomize: { commonAnnotations: { a: value } } },
    ];
    for (const source of sources) expect(read({ source }), JSON.stringify(source)).toEqual(FINE);
    expect(read({ sources: [{ chart: 'web', targetRevision: '1.0.0', ...used }, { ref: 'values' }] })).toEqual(FINE);
    expect(read({ source: used, annotations: { 'pathgate/mode': 'sync' } })).toEqual(FINE);
  });

  test('leaves a pin served, and can be waived', () => {
    const source = { ...used, targetRevision: 'a'.repeat(40) };
    expect(read({ source, annotations: { 'pathgate/track': 'main' } })).toEqual([undefined, CODE]);
    expect(read({ source: used, annotations: { 'pathgate/waive': `no-paths, ${CODE}` } })).toEqual(FINE);
  });
});

describe("Image Updater's write-back", () => {
  const CODE = 'pin-write-back';
  const annotationsFor = (method, branch) => ({
    [`${UPDATER}/write-back-method`]: method,
    ...(branch !== undefined && { [`${UPDATER}/git-branch`]: branch }),
  });

  test.for([
    ['git', undefined, CODE],
    [' git:secret:argocd/credentials', '', CODE],
    ['git', ':updates', CODE],
    ['git', 'main', undefined],
    ['git', 'main:updates', undefined],
    ['argocd', undefined, undefined],
  ])('by %j to the branch %j gives %s', ([method, branch, code]) => {
    expect(read({ annotations: annotationsFor(method, branch) })).toEqual([code, undefined]);
  });

  test('is an error that says to name the branch, also beside another', async () => {
    const source = { kustomize: { images: [`web:$${NAME}`] } };
    const files = { 'apps/cart/kustomization.yaml': 'resources: []' };
    const found = await examine(files, { source, annotations: { ...PIN, ...annotationsFor('git') } });
    expect(codesOf(found)).toEqual(['pin-revision-variable', CODE]);
    expect(found[1]).toMatchObject({ severity: 'error', fix: expect.stringContaining('git-branch to main') });
  });
});

describe('the variable in an .argocd-source file', () => {
  const filesWith = (name, kustomize) => ({
    'apps/cart/kustomization.yaml': 'resources: []',
    [`apps/cart/${name}`]: JSON.stringify({ kustomize }),
  });
  const images = [`web:$${NAME}`];

  test.for(['.argocd-source.yaml', '.argocd-source-cart.yaml'])(
    'is an error in %s, in mode pin alone',
    async (name) => {
      const files = filesWith(name, { images });
      expect(await examine(files, { annotations: PIN })).toMatchObject([
        { code: 'pin-revision-variable', message: expect.stringContaining(`kustomize.images of apps/cart/${name}`) },
      ]);
      expect(await examine(files, { annotations: { 'pathgate/mode': 'sync' } })).toEqual([]);
    },
  );

  test('counts as Argo CD merges the files into the spec', async () => {
    const source = { kustomize: { commonAnnotations: { ref: `$${NAME}` } } };
    const switchedOn = filesWith('.argocd-source.yaml', { commonAnnotationsEnvsubst: true });
    expect(codesOf(await examine(switchedOn, { source, annotations: PIN }))).toEqual(['pin-revision-variable']);
    const replaced = {
      ...filesWith('.argocd-source.yaml', { images }),
      ...filesWith('.argocd-source-cart.yaml', { images: ['web:1'] }),
    };
    expect(await examine(replaced, { annotations: PIN })).toEqual([]);
  });
});
