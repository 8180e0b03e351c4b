import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { InputError } from '../core/errors.js';
import { SETTING_VARIABLES } from '../core/installation/variables.js';

// Lambda's limit on a function's environment, which CloudFormation would find only half-way through a deployment.

const MOST_BYTES = 4096;
const LONGEST_REGION = 'ap-southeast-1';
const CURES: Record<string, string> = {
  [SETTING_VARIABLES.namespaces]: 'List fewer namespaces, and serve the others with a second installation.',
  [SETTING_VARIABLES.ignore]: "Shorten ignore, or move patterns to the Applications' annotation pathgate/ignore.",
  [SETTING_VARIABLES.selector]: 'Shorten selector, for example by giving the Applications one label in common.',
};

/** Text as long as a queue's URL, which only the deployment knows. */
export function likeQueueUrl(scope: Construct, queueName: string): string {
  const { region } = Stack.of(scope);
  return `https://sqs.${Token.isUnresolved(region) ? LONGEST_REGION : region}.amazonaws.com/000000000000/${queueName}`;
}

/** Lambda measures the variables as one JSON object. */
export function checkEnvironment(variables: Record<string, string>): void {
  const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value ?? ''));
  const bytes = bytesOf(variables);
  if (bytes <= MOST_BYTES) return;
  const largest = Object.keys(CURES).reduce((a, b) => (bytesOf(variables[b]) > bytesOf(variables[a]) ? b : a));
  throw new InputError(
    `pathgate cannot be deployed with these settings: they make a function's environment ${bytes} bytes, and Lambda allows ${MOST_BYTES}. ${largest} takes ${bytesOf(variables[largest])}. ${CURES[largest]}`,
  );
}
