// The region and the credentials of the person who runs a command.

import { STSClient } from '@aws-sdk/client-sts';
import { InputError, messageOf } from '../../common/errors.js';

/** Options for any client of the SDK. */
export async function signIn(): Promise<{ region: string; credentials: STSClient['config']['credentials'] }> {
  // On Node 20 the SDK would put a notice about its future releases above every command's output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  // The SDK reads only AWS_REGION, but people who use the AWS CLI often have only AWS_DEFAULT_REGION.
  const { config } = new STSClient({ region: process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined });
  const region = await config.region().catch(() => {
    throw new InputError('No AWS region is set. Set AWS_REGION, or AWS_PROFILE to a profile that has a region.');
  });
  await config.credentials().catch((error: unknown) => {
    throw new InputError(`No AWS credentials were found (${messageOf(error)}). Sign in, or set AWS_PROFILE.`);
  });
  return { region, credentials: config.credentials };
}
