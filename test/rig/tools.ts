import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { waitUntil } from './wait.js';

/** Programs from conda-forge that are installed together. */
export interface Tool {
  name: string;
  packages: string[];
}

export const ARGO_VERSIONS = ['3.4.3', '2.12.3'] as const;

export const CLUSTER_TOOL: Tool = {
  name: 'cluster',
  packages: [
    `kubernetes-server=${process.env.PATHGATE_TEST_KUBERNETES ?? '1.34'}`,
    'kubernetes-client=1.34',
    'etcd',
    'redis-server',
    'kustomize',
    'kubernetes-helm=3',
  ],
};

export function argoTool(version: string): Tool {
  return { name: `argocd-${version}`, packages: [`argocd-cli=${version}`] };
}

/** All that the tests in test/cluster run. */
export const CLUSTER_TOOLS = [CLUSTER_TOOL, ...ARGO_VERSIONS.map(argoTool)];

const INSTALL_TIMEOUT = 30 * 60_000;

export function toolsFolder(): string {
  const { PATHGATE_TEST_TOOLS, XDG_CACHE_HOME } = process.env;
  return resolve(PATHGATE_TEST_TOOLS || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'pathgate'));
}

/** The packages are part of the folder's name, so that a changed list is installed afresh. */
function prefixOf({ name, packages }: Tool): string {
  return join(toolsFolder(), `${name}-${createHash('sha256').update(packages.join()).digest('hex').slice(0, 8)}`);
}

const markerOf = (tool: Tool): string => join(prefixOf(tool), '.installed');

function findInstaller(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const onPath = ['micromamba', 'mamba', 'conda'].flatMap((name) => folders.map((folder) => join(folder, name)));
  return [...onPath, process.env.MAMBA_EXE, process.env.CONDA_EXE].find((path) => path && existsSync(path));
}

/** Why a tool can be neither found nor installed, and the cure; nothing if it can. It installs nothing. */
export function whyUnavailable(tool: Tool): string | undefined {
  if (existsSync(markerOf(tool)) || findInstaller()) return undefined;
  return (
    `${tool.packages.join(', ')} must come from conda-forge, and none of micromamba, mamba and conda is on PATH. ` +
    'Install one (https://mamba.readthedocs.io) and run the tests again.'
  );
}

/** Installs a tool unless that was done before, and returns the folder of its programs. */
export async function ensureTool(tool: Tool): Promise<string> {
  if (!existsSync(markerOf(tool))) {
    const installer = findInstaller();
    if (!installer) throw new Error(whyUnavailable(tool));
    mkdirSync(toolsFolder(), { recursive: true });
    const lock = `${prefixOf(tool)}.lock`;
    await waitUntil(`another install to release ${lock}`, () => tryLock(lock), { timeout: INSTALL_TIMEOUT });
    try {
      if (!existsSync(markerOf(tool))) await install(installer, tool);
    } finally {
      rmSync(lock, { force: true });
    }
  }
  return join(prefixOf(tool), 'bin');
}

async function install(installer: string, tool: Tool): Promise<void> {
  const prefix = prefixOf(tool);
  process.stderr.write(`Installing ${tool.packages.join(', ')} into ${prefix} (only once)\n`);
  rmSync(prefix, { recursive: true, force: true });
  const args = ['create', '-q', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...tool.packages];
  await promisify(execFile)(installer, args, { timeout: INSTALL_TIMEOUT, maxBuffer: 2 ** 26 });
  writeFileSync(markerOf(tool), '');
}

/** The lock is a link to its holder's process id: it appears whole, and shows when its holder has died. */
function tryLock(lock: string): boolean {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') rmSync(lock, { force: true });
  }
  return false;
}
