// The GitHub secret as `pathgate setup` stores it.
import { expect, it } from 'vitest';
import { InputError } from '../../lib/common/errors.js';
import { credentialsFromSecret, writeAppSecret } from '../../lib/git/github/credentials.js';
import { sample } from './scene.js';

const { secret } = sample('v1-github-secret');
const APP = { appId: '123456', privateKey: 'the first line of a key\nits last line\n' };

it('opens with no App ID or with the same one, and is what this release writes', () => {
  expect([credentialsFromSecret(secret, undefined), credentialsFromSecret(secret, '123456')]).toEqual([APP, APP]);
  expect(writeAppSecret(APP)).toBe(secret);
});

it('may still be a key alone, or a token', () => {
  expect(credentialsFromSecret(APP.privateKey, '123456')).toEqual(APP);
  expect(credentialsFromSecret('ghp_a', undefined)).toEqual({ token: 'ghp_a' });
});

it.each([
  [secret, '7', 'is of App 123456, but githubAppId is 7'],
  [secret.slice(0, -5), undefined, 'starts as JSON'],
  [secret.replace('"v":1', '"v":2'), undefined, 'starts as JSON'],
  ['{"token":"first line"}', undefined, 'starts as JSON'],
])('refuses %s with the App ID %s, and quotes no key', (value, appId, cause) => {
  const read = () => credentialsFromSecret(value, appId);
  expect(read).toThrow(InputError);
  expect(read).toThrow(cause);
  expect(read).not.toThrow('first line');
});
