// Secrets Manager secrets, as the functions are told of them.

import { ArnFormat, Stack, Validations } from 'aws-cdk-lib';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';

/** A secret as a function sees it. Its value never enters the template. */
export interface SecretSource {
  /** The name or ARN to ask for. */
  id: string;
  /** What a policy must name. */
  arn: string;
  encryptionKey?: IKey;
}

/** Secrets Manager ends each ARN with six characters of its own choice. */
const ARN_SUFFIX = '-??????';

export function secretNamed(scope: Construct, name: string): SecretSource {
  const arn = Stack.of(scope).formatArn({
    service: 'secretsmanager',
    resource: 'secret',
    resourceName: `${name}${ARN_SUFFIX}`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  return { id: name, arn };
}

export function givenSecret(secret: ISecret): SecretSource {
  const { secretFullArn, secretArn, secretName, encryptionKey } = secret;
  // By name where there is no full ARN: a partial one is misread if the name ends in a hyphen and six characters.
  return { id: secretFullArn ?? secretName, arn: secretFullArn ?? `${secretArn}${ARN_SUFFIX}`, encryptionKey };
}

export function generateWebhookSecret(scope: Construct, name: string, encryptionKey?: IKey): SecretSource {
  const secret = new Secret(scope, 'WebhookSecret', {
    secretName: name,
    description: 'GitHub signs deliveries to pathgate with this.',
    generateSecretString: { passwordLength: 48, excludePunctuation: true },
    encryptionKey,
  });
  Validations.of(secret).acknowledge({
    id: 'AwsSolutions-SMG4',
    reason: "A new value must also be entered in GitHub, and pathgate has no right to change a webhook's settings.",
  });
  return secretNamed(scope, name);
}
