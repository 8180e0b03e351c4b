// The commands that messages tell a person to run for one installation.

import { DEFAULT_SETTINGS, type Settings } from './settings.js';

export type InstallScope = Pick<Settings, 'installation' | 'argocdNamespace' | 'namespaces' | 'applicationSets'>;

/** `pathgate install` for this installation. `subject` are the flags that say who gets the rights. */
export function installCommand(scope: InstallScope, subject: string[] = []): string {
  return [
    'pathgate install',
    `--installation ${scope.installation}`,
    `--argocd-namespace ${scope.argocdNamespace}`,
    `--namespace ${scope.namespaces.join(' ')}`,
    ...(scope.applicationSets ? ['--application-sets'] : []),
    ...subject.map(shellWord),
  ].join(' ');
}

export function checkCommand(installation: string): string {
  return `pathgate check${installation === DEFAULT_SETTINGS.installation ? '' : ` --installation ${installation}`}`;
}

function shellWord(text: string): string {
  return /^[\w@+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
