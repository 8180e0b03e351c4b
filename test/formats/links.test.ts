import { expect, it } from 'vitest';
import { guardSchema } from '../../lib/gate/guard/settings.js';
import { storedBrokenLinks } from '../../lib/gate/links/repeat.js';
import { answerSchema, asLinkRequest, checkAuthorization, descriptionSchema } from '../../lib/gate/links/requests.js';
import { sample, sceneOf } from './scene.js';

const { items, requests, description, answer, guard, authorization } = sample('v1-links');

it('reads the requests for proofs and their answers, and signs as before', () => {
  expect(requests.map(asLinkRequest)).toEqual(requests);
  expect([descriptionSchema.parse(description), answerSchema.parse(answer)]).toEqual([description, answer]);
  expect(checkAuthorization(authorization.secret, authorization.at)).toBe(authorization.header);
});

it('finds the same broken links in the table and in the Guard', async () => {
  const { store } = await sceneOf({ items });
  expect(await storedBrokenLinks(store, authorization.at * 1000)).toEqual(guard.brokenLinks);
  expect(guardSchema.parse(guard)).toEqual(guard);
});
