// SNS: who is subscribed to a topic.

import { ACCOUNT } from '../lambda-template.js';
import { Fault, QUERY } from './protocol.js';

export function snsService(stack) {
  /** Subscriptions by topic, besides the template's. */
  const added = new Map<string, { Protocol: string; Endpoint: string }[]>();
  const confirmed = new Set<string>();

  function subscriptionsOf(topic: string) {
    if (!added.has(topic) && !stack.resources('AWS::SNS::Topic').some(({ Ref }) => Ref === topic))
      throw new Fault('NotFound', 'Topic does not exist', 404);
    const declared = stack.resources('AWS::SNS::Subscription').filter(({ TopicArn }) => TopicArn === topic);
    return [...declared, ...(added.get(topic) ?? [])];
  }

  return {
    protocol: { ...QUERY, deniedCode: 'AuthorizationError' },
    resourceOf: ({ TopicArn }) => TopicArn,
    added,
    /** As following the link in SNS's email does. */
    confirm: (address: string) => void confirmed.add(address),
    operations: {
      ListSubscriptionsByTopic: ({ TopicArn }) => ({
        Subscriptions: subscriptionsOf(TopicArn).map(({ Protocol, Endpoint }, index) => {
          const isPending = Protocol === 'email' && !confirmed.has(Endpoint);
          const SubscriptionArn = isPending ? 'PendingConfirmation' : `${TopicArn}:${index}`;
          return { SubscriptionArn, Owner: ACCOUNT, Protocol, Endpoint, TopicArn };
        }),
      }),
      Subscribe({ TopicArn, Protocol, Endpoint }) {
        subscriptionsOf(TopicArn);
        added.set(TopicArn, [...(added.get(TopicArn) ?? []), { Protocol, Endpoint }]);
        return { SubscriptionArn: 'pending confirmation' };
      },
    },
  };
}
