import { readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Command } from 'commander';
import { loadAll } from 'js-yaml';
import { beforeAll, expect, it } from 'vitest';
import { COMMANDS } from '../../lib/cli/commands.js';
import { runPathgate } from '../rig/cli.js';
import { ROOT, synthesise } from '../rig/lambda-template.js';

// The names that users' programs can depend on, against those of the build of 22ff50d.

const read = (file: string): string => readFileSync(join(ROOT, file), 'utf8');
const released = JSON.parse(read('test/formats/v1-surface.json'));

/** A command stands for all of its flags. */
const GONE = {
  flags: ['replay --apply', 'replay --wait', 'enroll', 'release', 'rbac'],
  logicalIds: ['RbacCommand'],
  modes: ['pin', 'sync'],
};

/** `pathgate install` grants these. */
const apiGroups = ['pathgate.internal'];
const NEW_RIGHTS = [
  { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  { apiGroups, resources: ['guards'], verbs: ['get', 'list'] },
  { apiGroups, resources: ['guards'], resourceNames: ['default'], verbs: ['update'] },
  { apiGroups, resources: ['rolloutstates'], verbs: ['get', 'list', 'create', 'update', 'delete'] },
].map((right) => JSON.stringify(right));

const missingFrom = (present: string[], kind: string): string[] =>
  released[kind].filter((name: string) => !present.includes(name));

let template: { Resources: object; Outputs: object };
beforeAll(async () => {
  const synthesised = await synthesise({ eksCluster: 'main', eksAccessEntries: 'true', commitStatus: true });
  rmSync(synthesised.outdir, { recursive: true });
  template = synthesised.template;
});

it('has every released flag, except those that are gone', () => {
  const program = new Command().version('0');
  for (const register of COMMANDS) register(program);
  const flagsOf = (command: Command, path: string[] = []): string[] => [
    ...command
      .createHelp()
      .visibleOptions(command)
      .map(({ flags }) => [...path, flags].join(' ')),
    ...command.commands.flatMap((below) => flagsOf(below, [...path, below.name()])),
  ];
  const isGone = (flag: string): boolean => GONE.flags.some((gone) => `${flag} `.startsWith(`${gone} `));
  expect(missingFrom(flagsOf(program), 'flags')).toEqual(released.flags.filter(isGone));
});

it('keeps the logical id of the table, the secret, the URL and every other resource', () => {
  expect(missingFrom([...Object.keys(template.Resources), ...Object.keys(template.Outputs)], 'logicalIds')).toEqual(
    GONE.logicalIds,
  );
});

it('has every released export and prop', () => {
  const values = Object.keys(createRequire(import.meta.url)(join(ROOT, 'dist/construct/index.js')));
  const types = [...read('dist/construct/index.d.ts').matchAll(/\{(.*?)\}/gs)].flatMap(([, names]) =>
    names.split(',').map((name) => name.trim()),
  );
  const props = [...read('dist/construct/cdk/props.d.ts').matchAll(/readonly (\w+\??)/g)].map(([, name]) => name);
  expect(values).toEqual(expect.arrayContaining(['ClusterAccess', 'GitHubAccess', 'Pathgate']));
  expect([...missingFrom(types, 'exports'), ...missingFrom(props, 'props')]).toEqual([]);
});

it("needs no rights in the cluster but the released ones, the guard's and Events", async () => {
  const objects = loadAll((await runPathgate(['install', '--export'])).stdout);
  const rulesOf = (isPreview) =>
    objects.flatMap(({ metadata, rules = [] }) => (metadata.name.endsWith('.preview') === isPreview ? rules : []));
  const rights = rulesOf(false).map((rule) => JSON.stringify(rule));
  expect(rights.sort()).toEqual([...released.rights, ...NEW_RIGHTS].sort());

  const reading = rulesOf(false).map((rule) => ({
    ...rule,
    verbs: rule.verbs.filter((verb) => /^(get|list)$/.test(verb)),
  }));
  expect(rulesOf(true)).toEqual(reading.filter(({ verbs }) => verbs.length > 0));
});

it('names in the changelog all that is gone', () => {
  const changelog = read('CHANGELOG.md').replaceAll('`pathgate ', '`');
  expect(
    Object.values(GONE)
      .flat()
      .filter((name) => !changelog.includes(`\`${name}\``)),
  ).toEqual([]);
});
