import { Duration } from 'aws-cdk-lib';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { DeduplicationScope, FifoThroughputLimit, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { deadLetterQueueName, isFifo, queueName } from '../common/names.js';
import type { QueueName } from '../common/ports.js';
import { likeQueueUrl } from './functions.js';

/** With the pauses between attempts, this rides out an outage of about twenty minutes. */
const MAX_RECEIVES = 10;

interface WorkQueueProps {
  installation: string;
  name: QueueName;
  consumerTimeout: Duration;
  encryptionKey?: IKey;
}

export type WorkQueues = Record<Exclude<QueueName, 'previews'>, WorkQueue> & { previews?: WorkQueue };

/** A queue and its dead-letter queue. */
export class WorkQueue extends Construct {
  readonly name: QueueName;
  readonly queue: Queue;
  readonly deadLetters: Queue;
  /** Texts as long as their URLs will be, for measuring a function's environment. */
  readonly likeUrls: { queue: string; deadLetters: string };

  constructor(scope: Construct, id: string, { installation, name, consumerTimeout, encryptionKey }: WorkQueueProps) {
    super(scope, id);
    this.name = name;
    this.likeUrls = {
      queue: likeQueueUrl(this, queueName(installation, name)),
      deadLetters: likeQueueUrl(this, deadLetterQueueName(installation, name)),
    };
    const common = {
      enforceSSL: true,
      encryption: encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: encryptionKey,
      // High-throughput mode: one commit can queue thousands of reconciles.
      ...(isFifo(name) && {
        fifo: true,
        deduplicationScope: DeduplicationScope.MESSAGE_GROUP,
        fifoThroughputLimit: FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
      }),
    };
    this.deadLetters = new Queue(this, 'DeadLetters', {
      ...common,
      queueName: deadLetterQueueName(installation, name),
      retentionPeriod: Duration.days(14),
    });
    this.queue = new Queue(this, 'Queue', {
      ...common,
      queueName: queueName(installation, name),
      // The least that Lambda allows. A function that runs keeps its batch hidden itself, so this is only how long a
      // batch waits that was throttled. Lambda's guide advises six times as much, for which a push cannot wait.
      visibilityTimeout: consumerTimeout,
      deadLetterQueue: { queue: this.deadLetters, maxReceiveCount: MAX_RECEIVES },
    });
  }
}
