import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump as stringify } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { configOf } from '../../lib/core/config/config.js';
import { checkOwnership, checkTemplate } from '../../lib/doctor/owner-checks.js';
import { GENERATES_NOTHING } from '../../lib/services/fleet/expand.js';
import { runPathgate } from '../rig/cli.js';
import { createRepository } from '../rig/repository.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { application, codesOf, manifest } from './support.js';

const HIDES = 'owner-hides-edits';
const PIN = { 'pathgate/mode': 'pin' };
const SWORN = { ...PIN, 'pathgate/owner-ignores-pin': 'true' };
const POINTER = { jsonPointers: ['/spec/source/targetRevision'] };
const RESPECT = { syncOptions: ['RespectIgnoreDifferences=true'] };
const rule = (fields) => ({ group: 'argoproj.io', kind: 'Application', ...fields });
const jq = (path) => ({ jqPathExpressions: [path] });
const TWO = { sources: [{ path: 'a' }, { path: 'b' }] };

function under(owner, options) {
  const app = application({ metadata: { labels: { 'app.kubernetes.io/instance': 'root' } }, ...options });
  return codesOf(checkOwnership(app, configOf(app, REFRESH_SETTINGS), { name: 'root', ...owner }));
}
const underParent = (fields, options, syncPolicy = RESPECT) =>
  under({ kind: 'Application', object: { spec: { ignoreDifferences: [rule(fields)], syncPolicy } } }, options);

describe("a parent's rule, for a child that asks for no pin", () => {
  test.for([
    [POINTER, [HIDES]],
    [{ ...POINTER, name: 'cart' }, [HIDES]],
    [{ ...POINTER, group: '*', kind: '*' }, [HIDES]],
    [{ jsonPointers: ['/spec/source'] }, [HIDES]],
    [jq('.spec.source.targetRevision'), [HIDES]],
    [jq('.status, .spec["source"]?.targetRevision'), [HIDES]],
    [jq('select(.metadata.name == "cart") | .spec.source.targetRevision'), [HIDES]],
    [jq('select(.metadata.labels.tier | test("a|b")) | .spec.source.targetRevision'), ['owner-may-hide-edits']],
    [jq('select(.metadata.name == "mail") | .spec.source.targetRevision'), []],
    [jq('select(.metadata.annotations["pathgate/mode"] == "pin") | .spec.source.targetRevision'), []],
    [jq('.spec.sources[].targetRevision'), []],
    [{ managedFieldsManagers: ['pathgate'] }, []],
    [{ ...POINTER, name: 'mail' }, []],
    [{ ...POINTER, namespace: 'team' }, []],
    [{ ...POINTER, kind: 'ApplicationSet' }, []],
    [{ jsonPointers: ['/spec/syncPolicy', '/spec/source/helm/parameters'] }, []],
  ])('%j gives %j', ([fields, codes]) => {
    expect(underParent(fields, {})).toEqual(codes);
  });

  test('counts in mode off, for a list of sources, and from the settings of Argo CD', () => {
    expect(underParent(POINTER, { annotations: { 'pathgate/mode': 'off' } })).toEqual([HIDES]);
    expect(underParent({ jsonPointers: ['/spec/sources/1/targetRevision'] }, TWO)).toEqual([HIDES]);
    const config = { 'resource.customizations.ignoreDifferences.argoproj.io_Application': stringify(POINTER) };
    expect(under({ kind: 'Application', object: {}, config }, {})).toEqual([HIDES]);
  });
});

test.for([
  [{ ...POINTER, name: 'cart' }, {}, RESPECT, []],
  [POINTER, {}, RESPECT, [HIDES]],
  [{ ...POINTER, name: 'cart' }, {}, {}, ['owner-undoes-pin']],
  [{ ...POINTER, name: 'mail' }, {}, RESPECT, ['owner-undoes-pin']],
  [{ ...jq('.spec.sources[].targetRevision'), name: 'cart' }, TWO, RESPECT, [HIDES]],
])('a pinned child under %j, with %j and %j, gives %j', ([fields, options, syncPolicy, codes]) => {
  expect(underParent(fields, { annotations: SWORN, ...options }, syncPolicy)).toEqual(codes);
});

describe("an ApplicationSet's rule", () => {
  const set = (options, spec) => ({
    metadata: { name: 'shops' },
    spec: {
      template: manifest(options),
      ignoreApplicationDifferences: [POINTER],
      preservedFields: { annotations: ['pathgate/track', 'pathgate/pinned'] },
      ...spec,
    },
  });
  const generator = { list: { template: { spec: { source: { targetRevision: 'v1' } } } } };

  test.for([
    [{ annotations: SWORN }, {}, false],
    [{ annotations: SWORN, source: { targetRevision: '{{ .rev }}' } }, {}, true],
    [{ annotations: SWORN }, { generators: [{ matrix: { generators: [generator] } }] }, true],
    [{ annotations: { 'pathgate/mode': 'off' } }, {}, true],
    [{}, { ignoreApplicationDifferences: [{ ...POINTER, name: 'cart' }] }, true],
    [{}, { syncPolicy: { applicationsSync: 'create-only' } }, false],
  ])('with the template %j and %j hides edits: %s', ([options, spec, hides]) => {
    expect(codesOf(checkTemplate(set(options, spec), REFRESH_SETTINGS, GENERATES_NOTHING)).includes(HIDES)).toBe(hides);
  });

  test('has hidden an edit if the template names another ref than the pin follows', () => {
    const object = set({ annotations: SWORN, source: { targetRevision: 'v2' } });
    const pinned = (track) => ({
      annotations: { ...SWORN, 'pathgate/track': track },
      source: { targetRevision: 'a'.repeat(40) },
    });
    expect(['v1', 'v2'].map((track) => under({ kind: 'ApplicationSet', object }, pinned(track)))).toEqual([
      [HIDES],
      [],
    ]);
  });
});

describe('a parent among the files', () => {
  const pinned = (name) => stringify(manifest({ name, annotations: PIN }));
  const root = (source, spec) => stringify(manifest({ name: 'root', paths: '/', source, spec }));

  async function doctor({ onTestFinished }, files, withRepo) {
    const dir = mkdtempSync(join(tmpdir(), 'pathgate-parents-'));
    const repository = createRepository();
    onTestFinished(repository.remove);
    onTestFinished(() => rmSync(dir, { recursive: true }));
    repository.commit({ ...files, 'apps/cart/a.yaml': '', 'apps/mail/a.yaml': '' });
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), text);
    }
    const { stdout } = await runPathgate([
      'doctor',
      '--apps',
      dir,
      '--json',
      ...(withRepo ? ['--repo', repository.dir] : []),
    ]);
    const errors = JSON.parse(stdout).findings.filter(({ severity }) => severity === 'error');
    return errors.map(({ app, code }) => `${app.replace('argocd/', '')} ${code}`);
  }

  test.for([true, false])('owns what its folder renders, and no more; with --repo: %s', async (withRepo, context) => {
    const files = { 'argocd/cart.yaml': pinned('cart'), 'argocd/deep/mail.yaml': pinned('mail') };
    const flat = { ...files, 'root.yaml': root({ path: 'argocd' }) };
    const deep = { ...files, 'root.yaml': root({ path: './argocd/', directory: { recurse: true } }) };
    expect(await doctor(context, flat, withRepo)).toEqual(['cart pin-owned']);
    expect(await doctor(context, deep, withRepo)).toEqual(['cart pin-owned', 'mail pin-owned']);
  });

  test('owns what its kustomization lists, wherever that is', async (context) => {
    const files = {
      'root.yaml': root({ path: 'prod' }),
      'prod/kustomization.yaml': 'resources: [../argocd]',
      'argocd/kustomization.yaml': 'resources: [cart.yaml]',
      'argocd/cart.yaml': pinned('cart'),
      'argocd/mail.yaml': pinned('mail'),
    };
    expect(await doctor(context, files, true)).toEqual(['cart pin-owned']);
  });

  test('is an error with its children if its rule names none of them', async (context) => {
    const files = {
      'root.yaml': root({ path: 'argocd' }, { ignoreDifferences: [rule(POINTER)] }),
      'argocd/mail.yaml': stringify(manifest({ name: 'mail' })),
    };
    expect(await doctor(context, files, true)).toEqual([`mail ${HIDES}`, `root ${HIDES}`]);
  });
});
