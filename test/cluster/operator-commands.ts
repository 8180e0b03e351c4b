import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { load as parse } from 'js-yaml';
import { runPathgate } from '../rig/cli.js';
import { CLUSTER_TOOL, ensureTool } from '../rig/tools.js';
import type { Fleet, World } from '../rig/world.js';
import type { Gate } from './serve-driver.js';

/** The YAML blocks of printed advice, in order. */
export const blocksOf = (fix: string) =>
  fix
    .split(/^\S.*\n/m)
    .slice(1)
    .map((text) => parse(text));

/** The commands, as someone runs them who has pathgate's own rights. */
export function operatorCommands(world: World, gate: Gate) {
  const run = (...args: string[]) =>
    runPathgate(args, { env: { KUBECONFIG: world.kubernetes.kubeconfig, GITHUB_SERVER_URL: world.github.url } });
  const json = async (...args: string[]) => JSON.parse((await run(...args, '--json')).stdout);
  return {
    async kubectl(words: string) {
      const program = join(await ensureTool(CLUSTER_TOOL), 'kubectl');
      await promisify(execFile)(program, ['--kubeconfig', world.kubernetes.adminKubeconfig, ...words.split(' ')]);
    },
    enroll: async (fleet: Fleet, ...args: string[]) =>
      (await json('enroll', ...args, '--repo', fleet.dir, '--yes')).applications[0],
    release: async (name: string) => (await json('release', name, '--yes')).applications[0],
    affected: (fleet: Fleet, base: string, head: string) => json('affected', base, head, '--repo', fleet.dir),
    explain: (name: string) => json('explain', name, '--state', gate.serve.state),
    status: async (key: string) =>
      (await json('status', '--state', gate.serve.state)).applications.find(({ app }) => app === key),
    /** The codes of the errors and warnings about these Applications, by name. */
    async doctor(fleet: Fleet, ...names: string[]) {
      const { findings } = await json('doctor', '--repo', fleet.dir);
      const about = (name: string) =>
        findings.filter(({ app, severity }) => app === `argocd/${name}` && severity !== 'info');
      return names.map((name) => about(name).map(({ code }) => code));
    },
  };
}
