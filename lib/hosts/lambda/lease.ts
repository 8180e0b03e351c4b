// SQS hides a batch, and holds back its message groups, for longer than a function may run. If the function died, they
// would wait all that time. So the batch is hidden for only a short time, again and again while the function lives.

import { ChangeMessageVisibilityBatchCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { messageOf } from '../../common/errors.js';
import type { Log } from '../../common/ports.js';
import { sdkCall } from '../aws/sdk-call.js';

const LEASE_SECONDS = 45;
/** Three renewals in a row must fail before a second invocation can get the same group. */
const RENEW_MS = 10_000;

interface Batch {
  sqs: SQSClient;
  url: string | undefined;
  receipts: string[];
  log: Log;
}

async function renew({ sqs, url, receipts, log }: Batch): Promise<void> {
  const command = new ChangeMessageVisibilityBatchCommand({
    QueueUrl: url,
    Entries: receipts.map((ReceiptHandle, at) => ({ Id: `${at}`, ReceiptHandle, VisibilityTimeout: LEASE_SECONDS })),
  });
  const error = await sdkCall('SQS', (options) => sqs.send(command, options)).then(
    ({ Failed = [] }) => Failed[0]?.Code,
    messageOf,
  );
  if (error) log.warn('could not renew the lease on a batch', { error });
}

export async function withLease<T>(batch: Batch, work: () => Promise<T>): Promise<T> {
  // Before the work, which may be what kills the function.
  await renew(batch);
  let renewing: Promise<void> | undefined;
  const timer = setInterval(() => {
    renewing = renew(batch);
  }, RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    // It must not undo a visibility that is set next.
    await renewing;
  }
}
