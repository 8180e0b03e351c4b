import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { fromSecret, webhookSecrets } from '../../lib/hosts/aws/secrets.js';
import { startAws } from '../rig/aws/endpoint.js';
import { localAws } from '../rig/aws.js';

let aws: Awaited<ReturnType<typeof startAws>>;
let client: SecretsManagerClient;
let allowed: boolean;
let now: number;
const clock = { now: () => now };

beforeAll(async () => {
  aws = await startAws(() => allowed);
  client = new SecretsManagerClient(localAws(aws.endpoint));
});
afterAll(() => aws.stop());
beforeEach(() => {
  aws.secrets.clear();
  aws.calls.length = 0;
  allowed = true;
  now = 0;
});

describe('a secret', () => {
  it('is read once for many callers, and again after five minutes', async () => {
    aws.putSecret('token', 'one\n');
    const read = fromSecret(client, 'token', (value) => value, clock);
    expect(await Promise.all([read(), read()])).toEqual(['one', 'one']);
    aws.putSecret('token', 'two');
    now = 299_000;
    expect(await read()).toBe('one');
    expect(aws.calls).toHaveLength(1);
    now = 300_000;
    expect(await read()).toBe('two');
  });

  it('keeps what was built from it while its value stays the same', async () => {
    aws.putSecret('token', 'one');
    const read = fromSecret(client, 'token', (value) => ({ value }), clock);
    const first = await read();
    now = 300_000;
    expect(await read()).toBe(first);
  });

  it('is not cached when it is missing, refused or unusable', async () => {
    const read = fromSecret(client, 'token', (value) => new URL(value).host, clock);
    await expect(read()).rejects.toThrow('The secret token is missing or empty');
    aws.putSecret('token', 'not a URL');
    await expect(read()).rejects.toThrow('Cannot use the secret token');
    aws.putSecret('token', 'https://example.com');
    allowed = false;
    await expect(read()).rejects.toThrow(UnavailableError);
    allowed = true;
    expect(await read()).toBe('example.com');
  });
});

describe('the webhook secret', () => {
  it('is accepted in both versions while it rotates, and then in the new one alone', async () => {
    aws.putSecret('hook', 'old');
    const secrets = webhookSecrets(client, 'hook', clock);
    expect(await secrets(false)).toEqual(['old']);
    aws.putSecret('hook', 'new');
    now += 5000;
    expect(await secrets(false)).toEqual(['old']);
    expect(await secrets(true)).toEqual(['new', 'old']);
    aws.secrets.set('hook', { AWSCURRENT: 'new' });
    now += 300_000;
    expect(await secrets(false)).toEqual(['new']);
  });

  it('is not read again for each wrong signature', async () => {
    aws.putSecret('hook', 'old');
    const secrets = webhookSecrets(client, 'hook', clock);
    for (; now < 5000; now += 100) await secrets(true);
    expect(aws.calls).toHaveLength(2);
  });

  it('still serves from the cache after a fresh read has failed', async () => {
    aws.putSecret('hook', 'old');
    const secrets = webhookSecrets(client, 'hook', clock);
    await secrets(false);
    allowed = false;
    now += 5000;
    await expect(secrets(true)).rejects.toThrow(UnavailableError);
    expect(await secrets(false)).toEqual(['old']);
  });

  it('is never blank, since anyone could sign with that', async () => {
    aws.secrets.set('hook', { AWSCURRENT: 'new', AWSPREVIOUS: ' ' });
    expect(await webhookSecrets(client, 'hook')(false)).toEqual(['new']);
    aws.putSecret('hook', '\n');
    await expect(webhookSecrets(client, 'hook')(false)).rejects.toThrow('missing or empty');
  });
});
