import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readDeliveries } from '../../../lib/analysis/files/deliveries.js';
import { fileWith, folderWith, SAVED_AS } from './scratch.js';

const text = readFileSync('events/deliveries/03-relevant.json', 'utf8');
const payload = JSON.parse(text);
const form = new URLSearchParams({ payload: text }).toString();
const headers = { 'X-GitHub-Event': 'push', 'X-GitHub-Delivery': 'abc' };
const push = { repo: 'acme/fleet', push: { ref: 'refs/heads/main', before: payload.before, after: payload.after } };
const read = (content) => readDeliveries([fileWith(content, 'event.json')]);

test.for(SAVED_AS)('reads a payload saved as %s', async ([, save]) => {
  expect(await read(save(text))).toMatchObject([push]);
});

test.for([
  ["from GitHub's API", { guid: 'abc', event: 'push', request: { headers: {}, payload } }],
  ["from GitHub's API, of a form", { request: { headers, payload: { payload: text } } }],
  ['by its request alone', { headers, payload }],
  ['by its request alone, of a form', { headers, payload: { payload: text } }],
  ['from Lambda', { headers, body: text, isBase64Encoded: false }],
  ['from Lambda, as a form in base64', { headers, body: Buffer.from(form).toString('base64'), isBase64Encoded: true }],
])('reads a delivery %s', async ([, delivery]) => {
  expect(await read(JSON.stringify(delivery))).toMatchObject([{ ...push, id: 'abc' }]);
});

test('reads a bare form, and several deliveries of any event in one file', async () => {
  expect(await read(`${form}\n`)).toMatchObject([push]);
  const several = JSON.stringify([payload, { zen: 'x' }, { headers: { 'x-github-event': 'issues' }, body: '{}' }]);
  expect(await read(several)).toMatchObject([push, { event: 'ping' }, { event: 'issues' }]);
});

test("reads a folder's JSON files in the order of their numbers", async () => {
  const folder = folderWith({ '10.json': '{"zen":""}', '9.json': text, 'README.md': '#', '._9.json': '\0' });
  expect(await readDeliveries([folder])).toMatchObject([push, { event: 'ping' }]);
  await expect(readDeliveries([folderWith({})])).rejects.toThrow('holds no .json file');
});

test.for([
  ['', 'event.json: it is empty'],
  ['{\n"ref": "main",\n}', 'event.json:3: this is not valid JSON'],
  ['{}\n{}', 'event.json:2: this is not valid JSON'],
  [`X-GitHub-Event: push\n\n${text}`, 'this is not valid JSON. Give one value, with no headers'],
  ['[{"zen": ""}, {"ref": "main"}]', 'event.json: item 2: the payload is not a push: "ref" must be'],
  ['[{"id": 1, "guid": "abc", "event": "push"}]', 'ask for the delivery by its id'],
  ['{"headers": {}, "body": "hello"}', 'neither a JSON object nor a form'],
  ['null', 'the payload is not a push'],
])('names the place and the cause of fault %#', async ([content, message]) => {
  await expect(read(content)).rejects.toThrow(message);
});

test('does not quote a broken file, which may hold a secret', async () => {
  await expect(read('{"token": hunter2}')).rejects.toThrow(/^(?!.*hunter2).*not valid JSON/);
});
