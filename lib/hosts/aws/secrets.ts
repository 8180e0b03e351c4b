// Reads secrets from Secrets Manager, and keeps them for a few minutes.

import { GetSecretValueCommand, type SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { cached } from '../../common/collections.js';
import { messageOf, UnavailableError } from '../../common/errors.js';
import type { Clock } from '../../common/ports.js';
import { sdkCall } from './sdk-call.js';

const MAX_AGE_MS = 5 * 60_000;
/** Each wrong signature and each refused token asks for a fresh read, and anyone can send a wrong signature. */
const FRESH_MAX_AGE_MS = 5000;

/** Undefined if it is missing or empty. */
export function readSecret(
  client: SecretsManagerClient,
  id: string,
  stage = 'AWSCURRENT',
): Promise<string | undefined> {
  const command = new GetSecretValueCommand({ SecretId: id, VersionStage: stage });
  return sdkCall(`Secrets Manager for ${id}`, async (options) => {
    try {
      const { SecretString, SecretBinary } = await client.send(command, options);
      // A value stored from a file usually ends in a newline that its owner did not mean.
      return (SecretString ?? new TextDecoder().decode(SecretBinary)).trim() || undefined;
    } catch (error) {
      if (error instanceof Error && error.name === 'ResourceNotFoundException') return undefined;
      throw error;
    }
  });
}

async function readCurrent(client: SecretsManagerClient, id: string): Promise<string> {
  const value = await readSecret(client, id);
  if (value === undefined) {
    throw new UnavailableError(`The secret ${id} is missing or empty. Store its value in Secrets Manager.`);
  }
  return value;
}

/** What `build` makes of a secret. It is built again only when the secret's value has changed. */
export function fromSecret<T>(
  client: SecretsManagerClient,
  id: string,
  build: (value: string) => T,
  clock?: Clock,
): (fresh?: boolean) => Promise<T> {
  let last: { value: string; built: T } | undefined;
  const current = cached(async () => {
    const value = await readCurrent(client, id);
    try {
      if (last?.value !== value) last = { value, built: build(value) };
    } catch (error) {
      // Work waits until someone corrects the secret, as it does for refused credentials.
      throw new UnavailableError(`Cannot use the secret ${id}: ${messageOf(error)}`);
    }
    return last.built;
  }, clock);
  return (fresh) => current(fresh ? FRESH_MAX_AGE_MS : MAX_AGE_MS);
}

/** The webhook secret and its previous version: accepting both lets it rotate with no delivery lost. */
export function webhookSecrets(
  client: SecretsManagerClient,
  id: string,
  clock?: Clock,
): (fresh: boolean) => Promise<string[]> {
  const versions = cached(async () => {
    // In this order, a rotation between the two reads cannot hide the value that GitHub still uses.
    const current = await readCurrent(client, id);
    const previous = await readSecret(client, id, 'AWSPREVIOUS');
    return previous === undefined ? [current] : [current, previous];
  }, clock);
  return (fresh) => versions(fresh ? FRESH_MAX_AGE_MS : MAX_AGE_MS);
}
