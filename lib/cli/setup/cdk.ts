// The checkout's CDK app: its settings in cdk.json, and the `cdk` command.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { FileError, readText } from '../../analysis/files/text.js';
import { InputError, UnavailableError } from '../../common/errors.js';
import { type Fields, fieldsOf, isPlainObject, parseJson } from '../../common/values.js';
import { asContext, readSettings, type StackSettings } from '../../hosts/aws/stack-settings.js';

const FILE = 'cdk.json';
const CDK = 'node_modules/aws-cdk/bin/cdk';

async function readFile(): Promise<Fields> {
  const json = parseJson(await readText(FILE));
  if (isPlainObject(json)) return json;
  throw new FileError(FILE, undefined, 'this is not a JSON object. It may have no comments and no final commas.');
}

export async function savedSettings(): Promise<StackSettings> {
  if (![FILE, 'lib/cdk/stack.ts', CDK].every((path) => existsSync(path))) {
    throw new InputError('Run this in a checkout of pathgate, after "npm ci". It deploys the CDK app that is there.');
  }
  return readSettings(fieldsOf((await readFile()).context));
}

/** A setting whose value is undefined is removed. All else in the file stays. */
export async function saveSettings(settings: StackSettings): Promise<void> {
  const json = await readFile();
  const context = { ...fieldsOf(json.context), ...asContext(settings) };
  await writeFile(FILE, `${JSON.stringify({ ...json, context }, null, 2)}\n`);
}

export async function cdk(region: string, ...args: string[]): Promise<void> {
  const child = spawn(process.execPath, [CDK, ...args, '--no-notices'], {
    stdio: ['ignore', 'inherit', 'inherit'],
    env: { ...process.env, AWS_REGION: region },
  });
  const [status] = await once(child, 'close');
  if (status !== 0) throw new UnavailableError(`"cdk ${args[0]}" failed, for the reason that it gives above.`);
}
