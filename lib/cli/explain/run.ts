import { InputError } from '../../core/errors.js';
import { explain } from '../../services/overview/explain.js';
import { isProblem } from '../../services/overview/notices.js';
import { impatientCluster } from '../connect/cluster.js';
import { withInstallation } from '../connect/installation.js';
import type { OperatorOptions } from '../options/installation.js';
import { printJson } from '../output/terminal.js';
import { printExplanation } from './explanation.js';

/** Kubernetes allows 63 characters for a namespace, and 253 for a name. */
const LONGEST_NAME = 317;

export function runExplain(typed: string, options: OperatorOptions & { limit: number }): Promise<void> {
  if (typed.length > LONGEST_NAME || !/^(?:[^/\s]+\/)?[^/\s]+$/.test(typed)) {
    throw new InputError('That is not the name of an Application. Give "name" or "namespace/name".');
  }
  return withInstallation(options, async ({ store, name }) => {
    const now = Date.now();
    const inquiry = { store, installation: name, openCluster: impatientCluster, limit: options.limit, now };
    const explanation = await explain(inquiry, typed);
    if (explanation.problems.length > 0 || explanation.notices.some(isProblem)) process.exitCode = 1;
    if (options.json) printJson(explanation);
    else printExplanation(explanation, now);
  });
}
