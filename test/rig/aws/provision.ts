// What becomes of a template that CloudFormation is given, and why AWS would refuse it.

import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resourcesOf } from '../lambda-template.js';
import { createBootstrap } from './bootstrap.js';
import { unzip } from './unzip.js';

/** Lambda keeps this much of an account's concurrency from being reserved, or all of a smaller quota. */
const LEAST_UNRESERVED = 100;

export function createProvisioner(aws, stack, limits) {
  const bootstrap = createBootstrap();
  const code = mkdtempSync(join(tmpdir(), 'pathgate-code-'));

  function unpack({ S3Bucket, S3Key }): string {
    const folder = join(code, S3Key);
    if (!existsSync(folder)) unzip(bootstrap.services.s3.read(S3Bucket, S3Key), folder);
    return folder;
  }

  const REFUSALS = {
    'AWS::EKS::AccessEntry'({ ClusterName }) {
      const cluster = aws.clusters.get(ClusterName);
      if (!cluster) return `No cluster found for name: ${ClusterName}.`;
      return (
        cluster.accessConfig?.authenticationMode === 'CONFIG_MAP' &&
        "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation."
      );
    },
    'AWS::Lambda::Function'({ ReservedConcurrentExecutions = 0 }) {
      const least = Math.min(LEAST_UNRESERVED, limits.concurrency);
      return (
        limits.concurrency - ReservedConcurrentExecutions < least &&
        `Specified ReservedConcurrentExecutions for function decreases account's UnreservedConcurrentExecution below its minimum value of [${least}].`
      );
    },
    'AWS::SecretsManager::Secret': ({ id, Name }) =>
      !(id in stack.template.Resources) &&
      aws.secrets.has(Name) &&
      `The operation failed because the secret ${Name} already exists.`,
  };

  return {
    services: bootstrap.services,
    /** The first resource that could not be made, and why. */
    refusalOf: (template) =>
      Object.entries(REFUSALS)
        .flatMap(([type, why]) => resourcesOf(template, type).map((each) => ({ id: each.id, reason: why(each) })))
        .find(({ reason }) => reason),
    /** Gives the outputs. */
    async apply(name: string, template, parameters, folderOf = unpack) {
      if (name === 'CDKToolkit') return bootstrap.apply(template, parameters);
      await stack.apply(name, template, folderOf);
      return stack.outputs;
    },
    stop: () => rmSync(code, { recursive: true, force: true }),
  };
}
