import type { Command } from 'commander';
import { addRbacOptions, type RbacOptions } from '../rbac/command.js';
import type { UninstallOptions } from './run.js';

export function register(program: Command): void {
  const install = program
    .command('install')
    .description("Put the guard and pathgate's RBAC in the kubeconfig's cluster; it can be run again")
    .option('--export', 'print the objects as YAML, for Git, and change nothing');
  addRbacOptions(install).action(async (options: RbacOptions & { export?: boolean }) => {
    const { runInstall } = await import('./run.js');
    await runInstall(options);
  });

  program
    .command('uninstall')
    .description('Remove all that pathgate put in the cluster; Argo CD carries on alone')
    .option('--installation <name>', 'the installation to remove (default: default)')
    .option('--argocd-namespace <ns>', 'where Argo CD runs (default: argocd)')
    .option('-y, --yes', 'remove without asking')
    .action(async (options: UninstallOptions) => {
      const { runUninstall } = await import('./run.js');
      await runUninstall(options);
    });
}
