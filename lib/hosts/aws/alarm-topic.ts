// Whether an alarm would reach anyone.

import { ListSubscriptionsByTopicCommand, type SNSClient, type Subscription } from '@aws-sdk/client-sns';
import { holds, type Proof } from '../../gate/links/link.js';
import { sdkCall } from './sdk-call.js';

const link = 'alarms';

/** It never repeats an endpoint, which can be a person's address or a URL with a key. */
export async function proveAlarmTopic(client: SNSClient, topicArn: string): Promise<Proof> {
  const subscriptions: Subscription[] = [];
  try {
    let NextToken: string | undefined;
    do {
      const command = new ListSubscriptionsByTopicCommand({ TopicArn: topicArn, NextToken });
      const page = await sdkCall(`SNS for ${topicArn}`, (options) => client.send(command, options));
      subscriptions.push(...(page.Subscriptions ?? []));
      NextToken = page.NextToken;
    } while (NextToken && !subscriptions.some(isConfirmed));
  } catch (error) {
    if (((error as Error).cause as Error | undefined)?.name !== 'AuthorizationErrorException') throw error;
    const message = `pathgate may not list the subscriptions of ${topicArn}`;
    const fix =
      "let the topic's policy allow sns:ListSubscriptionsByTopic to the sweep's role, or look in SNS's console";
    return { link, outcome: 'unknown', message, fix };
  }
  if (subscriptions.some(isConfirmed)) return holds(link, 'their topic has a confirmed subscriber');
  const subscribe = `aws sns subscribe --topic-arn ${topicArn} --protocol email --notification-endpoint <address>`;
  return subscriptions.some(({ SubscriptionArn }) => SubscriptionArn === 'PendingConfirmation')
    ? {
        link,
        outcome: 'broken',
        message: 'no alarm reaches anyone, since the subscription is not confirmed yet',
        fix: `open the link in the email from AWS Notifications; for a new one, run "${subscribe}"`,
      }
    : {
        link,
        outcome: 'broken',
        message: 'no alarm reaches anyone, since their topic has no subscriber',
        fix: `run "${subscribe}", and open the link in the email`,
      };
}

/** One that is pending or deleted has a word in place of its ARN. */
function isConfirmed({ SubscriptionArn }: Subscription): boolean {
  return SubscriptionArn?.startsWith('arn:') === true;
}
