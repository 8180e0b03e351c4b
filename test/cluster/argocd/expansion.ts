import { beforeAll, expect, test } from 'vitest';
import { expandSet } from '../../../lib/analysis/expansion/expand.js';
import { SUPPORTED_FUNCTIONS } from '../../../lib/analysis/expansion/go-template/functions.js';
import { lex } from '../../../lib/analysis/expansion/go-template/lexer.js';
import { Cursor } from '../../../lib/analysis/expansion/places.js';
import type { Snapshot } from '../../../lib/watch/inputs/snapshot.js';
import type { KubeObject } from '../../rig/kubernetes/client.js';
import type { World } from '../../rig/world.js';
import { APPLICATION_CASES } from './expansion/application-cases.js';
import { list, plain, REPO } from './expansion/case.js';
import { COMBINATION_CASES } from './expansion/combination-cases.js';
import { EDIT_CASES } from './expansion/edit-cases.js';
import { FILES } from './expansion/files.js';
import { GENERATOR_CASES } from './expansion/generator-cases.js';
import { OVERRIDE_CASES } from './expansion/override-cases.js';
import { TEMPLATE_CASES } from './expansion/template-cases.js';
import { TEMPLATES } from './expansion/templates.js';

const CASES = [
  ...GENERATOR_CASES,
  ...COMBINATION_CASES,
  ...OVERRIDE_CASES,
  ...APPLICATION_CASES,
  ...TEMPLATE_CASES,
  ...EDIT_CASES,
].map((each, at) => ({
  ...each,
  name: `set${at}`,
}));

const snapshot: Snapshot = {
  files: new Map(Object.entries(FILES).map(([path, file]) => [path, typeof file === 'string' ? 'file' : 'symlink'])),
  read: async (path) => FILES[path].content ?? FILES[path],
};

/** pathgate's expansion of ApplicationSets, beside the real controller's. */
export function expansion(world: World) {
  const written = new Map<string, KubeObject>();
  let sets: KubeObject[];
  let applications: KubeObject[];

  const faultCondition = (set: KubeObject) => set.status?.conditions?.find(({ type }) => type === 'ErrorOccurred');

  beforeAll(async () => {
    const { kubernetes } = world;
    const fleet = await world.createFleet();
    fleet.commit(FILES);
    async function create({ name, spec }: { name: string; spec: object }): Promise<void> {
      const text = JSON.stringify(spec).replaceAll('$set', name).replaceAll(REPO, fleet.url);
      const { metadata } = await kubernetes.create({
        kind: 'ApplicationSet',
        metadata: { name },
        spec: JSON.parse(text),
      });
      // pathgate gets the set as it is written, before the API server has dropped anything.
      written.set(name, { metadata, spec: JSON.parse(text) });
    }
    await Promise.all(CASES.map(create));
    for (const { name } of CASES) await kubernetes.waitFor('ApplicationSet', name, faultCondition);
    // A fault can be reported before the other Applications are created. The controller takes one set at a time.
    await create({ name: 'last', spec: plain([list()]) });
    await kubernetes.waitFor('ApplicationSet', 'last', faultCondition);
    [sets, applications] = await Promise.all([kubernetes.list('ApplicationSet'), kubernetes.list('Application')]);
  });

  /** By name, and without what the API server adds. */
  function comparable(objects: KubeObject[]) {
    return Object.fromEntries(
      objects.map(
        ({
          metadata: { uid, resourceVersion, generation, creationTimestamp, managedFields, ...metadata },
          status,
          ...rest
        }) => [metadata.name, { ...rest, metadata }],
      ),
    );
  }

  test.each(CASES)('$title', async ({ name, gives, fault }) => {
    const { status, message } = faultCondition(sets.find(({ metadata }) => metadata.name === name));
    const created = applications.filter(({ metadata }) => metadata.ownerReferences[0].name === name);
    expect(status === 'True' ? message : undefined).toEqual(fault && expect.stringContaining(fault));
    expect(created).toHaveLength(gives);

    const expansion = await expandSet(written.get(name), async () => snapshot);
    expect(expansion.notExpanded).toEqual(fault ? [{ why: 'invalid', cause: expect.any(String) }] : []);
    expect(comparable(expansion.applications)).toEqual(comparable(created));
  });

  test('every supported function is among the templates', () => {
    const tokens = TEMPLATES.flatMap((text) => lex(text, new Cursor(text))).flatMap((piece) =>
      typeof piece === 'string' ? [] : piece.tokens,
    );
    const used = new Set(tokens.map(({ text }) => text));
    expect([...SUPPORTED_FUNCTIONS].filter((name) => !used.has(name))).toEqual([]);
  });
}
