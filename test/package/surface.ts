import { readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { childEnvironment } from '../rig/environment.js';
import { run, synthesise } from '../rig/lambda-template.js';

const STACK = { eksCluster: 'main', eksAccessEntries: 'true', commitStatus: true };

/** The names that users' programs can depend on, read from the build in `root`. */
export async function surfaceOf(root: string): Promise<Record<string, string[]>> {
  const pathgate = async (...args: string[]) =>
    (await run(process.execPath, [join(root, 'dist/bin/pathgate.js'), ...args], { env: childEnvironment() })).stdout;
  async function flagsOf(...command: string[]): Promise<string[]> {
    const help = await pathgate(...command, '--help');
    const flags = [...help.matchAll(/^ {2}(-.*?)(?: {2}|$)/gm)].map(([, flag]) => [...command, flag].join(' '));
    const below = [...(help.split('Commands:')[1] ?? '').matchAll(/^ {2}(?!help)(\w+)/gm)];
    return [...flags, ...(await Promise.all(below.map(([, name]) => flagsOf(...command, name)))).flat()];
  }
  const { outdir, template } = await synthesise(STACK, root);
  rmSync(outdir, { recursive: true });
  const typesIn = (file: string): string => readFileSync(join(root, 'dist/construct', file), 'utf8');
  return {
    flags: await flagsOf(),
    exports: [
      ...Object.keys(createRequire(import.meta.url)(join(root, 'dist/construct/index.js'))),
      ...[...typesIn('index.d.ts').matchAll(/\{(.*?)\}/g)].flatMap(([, names]) => names.trim().split(', ')),
    ],
    props: [...typesIn('cdk/props.d.ts').matchAll(/readonly (\w+\??)/g)].map(([, name]) => name),
    logicalIds: [...Object.keys(template.Resources), ...Object.keys(template.Outputs)],
    rights: JSON.parse(await pathgate('rbac', '--json')).items.flatMap(({ rules = [] }) =>
      rules.map((rule) => JSON.stringify(rule)),
    ),
  };
}
