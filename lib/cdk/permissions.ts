// The functions' rights. The CDK's own grants would give more than they call, such as Scan on the table.

import { Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { baseName, VARIABLES } from '../common/names.js';
import type { ClusterAccess } from './access.js';
import type { PathgateFunction } from './function.js';
import type { WorkQueue } from './queue.js';
import type { SecretSource } from './secrets.js';

export function allowTable(fn: PathgateFunction, table: ITable, tableName: string): void {
  const actions = ['GetItem', 'BatchGetItem', 'Query', 'PutItem', 'DeleteItem'];
  fn.allow(
    actions.map((action) => `dynamodb:${action}`),
    [table.tableArn],
  );
  fn.setVariable(VARIABLES.table, table.tableName, tableName);
}

/** Partitions of the table: the previews' comments, this function's broken links, and what GitHub has answered. */
const PREVIEW_WRITES = ['preview', 'preview-links', 'parsed', 'etag#*', 'github-limit', 'github-cut'];
/** Besides those, who follows which ref. A long index is kept in parts. */
const PREVIEW_READS = [...PREVIEW_WRITES, 'index', 'part#*', 'set'];

/** It can change no index or cursor, and cannot read the decision log. */
export function allowTableForPreviews(fn: PathgateFunction, table: ITable, tableName: string): void {
  const allow = (actions: string[], partitions: string[]): void =>
    fn.allow(actions, [table.tableArn], { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': partitions } });
  allow(['dynamodb:GetItem', 'dynamodb:BatchGetItem', 'dynamodb:Query'], PREVIEW_READS);
  allow(['dynamodb:PutItem'], PREVIEW_WRITES);
  fn.setVariable(VARIABLES.table, table.tableName, tableName);
}

export function allowSending(fn: PathgateFunction, queues: IQueue[]): void {
  fn.allow(
    ['sqs:SendMessage'],
    queues.map((queue) => queue.queueArn),
  );
}

/** Feeds a queue to a function, which may also bury its messages. */
export function consume(fn: PathgateFunction, from: WorkQueue, maxConcurrency: number): void {
  fn.allow(
    ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility', 'sqs:GetQueueAttributes'],
    [from.queue.queueArn],
  );
  allowSending(fn, [from.deadLetters]);
  fn.setVariable(VARIABLES.deadLetterUrl[from.name], from.deadLetters.queueUrl, from.likeUrls.deadLetters);
  fn.lambda.addEventSourceMapping(from.node.id, {
    eventSourceArn: from.queue.queueArn,
    reportBatchItemFailures: true,
    batchSize: 10,
    maxConcurrency,
  });
}

/** The key can be used only through the services, never directly. */
export function allowKey(fn: PathgateFunction, key: IKey, actions: string[], services: string[]): void {
  const { region } = Stack.of(fn);
  fn.allow(actions, [key.keyArn], {
    StringEquals: { 'kms:ViaService': services.map((service) => `${service}.${region}.amazonaws.com`) },
  });
}

export function allowSecret(fn: PathgateFunction, variable: string, secret: SecretSource): void {
  fn.allow(['secretsmanager:GetSecretValue'], [secret.arn]);
  if (secret.encryptionKey) allowKey(fn, secret.encryptionKey, ['kms:Decrypt'], ['secretsmanager']);
  fn.setVariable(variable, secret.id);
}

/** A role's name has 64 characters at most. */
const LIKE_ROLE_ARN = `arn:aws-us-gov:iam::000000000000:role/${'x'.repeat(64)}`;

export function allowEks(fn: PathgateFunction, group: string, eks: Extract<ClusterAccess, { kind: 'eks' }>): void {
  const { clusterName } = eks;
  fn.allow(
    ['eks:DescribeCluster'],
    [Stack.of(fn).formatArn({ service: 'eks', resource: 'cluster', resourceName: clusterName })],
  );
  fn.setVariable(VARIABLES.eksCluster, clusterName);
  fn.setVariable(VARIABLES.roleArn, fn.role.roleArn, LIKE_ROLE_ARN);
  if (!eks.accessEntries) return;
  // No access policy: the group has only what `pathgate install` binds to it.
  new CfnAccessEntry(fn, 'AccessEntry', {
    clusterName,
    principalArn: fn.role.roleArn,
    kubernetesGroups: [group],
  });
}

/** CloudWatch Logs encrypts as itself, so the key's own policy must name it. An imported key's owner must add this. */
export function allowLogsToEncrypt(key: IKey, stack: Stack, installation: string): void {
  const logGroups = `arn:${stack.partition}:logs:${stack.region}:${stack.account}:log-group:/aws/lambda/${baseName(installation)}-*`;
  key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(`logs.${stack.region}.amazonaws.com`)],
      actions: ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'],
      resources: ['*'],
      conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups } },
    }),
  );
}
