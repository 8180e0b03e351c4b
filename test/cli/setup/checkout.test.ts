import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { runPathgate } from '../../rig/cli.js';
import { ROOT } from '../../rig/lambda-template.js';

/** There is no kubeconfig, so a run that gets past cdk.json ends with that. */
async function setupWith(content: string | Buffer | undefined, ...args: string[]) {
  const cwd = mkdtempSync(join(tmpdir(), 'pathgate-checkout-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const name of ['lib', 'node_modules']) symlinkSync(join(ROOT, name), join(cwd, name));
  if (content) writeFileSync(join(cwd, 'cdk.json'), content);
  const { status, stderr } = await runPathgate(['setup', '--yes', ...args], { cwd });
  if (content) expect(readFileSync(join(cwd, 'cdk.json'))).toEqual(Buffer.from(content));
  return [status, stderr];
}

const PROD = '{"context":\r\n{"pathgate:installation":"prod"}}';

it.for([
  ['no checkout', undefined, [], 'Run this in a checkout'],
  ['a comment', '{ // mine\n}', [], 'cdk.json: this is not a JSON object'],
  ['a misspelt setting', '{"context":{"pathgate:dryrun":true}}', [], 'pathgate:dryrun is not a setting'],
  ["another installation's settings", PROD, ['--installation', 'test'], 'settings of the installation "prod"'],
  ['a name that AWS refuses', '{}', ['--installation', 'My_Gate'], 'lower-case letters'],
  ['a file from PowerShell', Buffer.from(`\ufeff${PROD}`, 'utf16le'), [], 'There is no kubeconfig'],
])('setup changes nothing, given %s', async ([, content, args, message]) => {
  expect(await setupWith(content, ...args)).toEqual([1, expect.stringContaining(message)]);
});
