import type { Command } from 'commander';

export interface HelmFlags {
  helm?: boolean;
  helmValues?: string[];
}

export function addHelmOptions(command: Command): Command {
  return command
    .option('--helm', 'render the charts of Applications under --apps with "helm template"')
    .option(
      '--helm-values <file>',
      'values for those charts; repeat it for more (implies --helm)',
      (file: string, earlier: string[] = []) => [...earlier, file],
    );
}
