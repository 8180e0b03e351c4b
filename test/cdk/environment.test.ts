import { describe, expect, it } from 'vitest';
import { addPathgateStack } from '../../lib/cdk/stack.js';
import { InputError } from '../../lib/common/errors.js';
import { range } from '../hosts/support.js';
import { functionsOf } from '../rig/lambda-template.js';
import { EVERY_SETTING, fromContext, newApp } from './support.js';

const names = (count: number) => range(count).map((index) => `team-${index}-production`);

describe("Lambda's 4 KB of environment", () => {
  it.each([
    ['200 namespaces', { namespaces: names(200) }, /PATHGATE_NAMESPACES takes \d+\. List fewer namespaces/],
    [
      'patterns of few characters and many bytes',
      { ignore: range(100).map((n) => `設計資料と議事録の控え${n}`) },
      /Shorten ignore/,
    ],
    ['a long selector', { selector: `team in (${names(200)})` }, /Shorten selector/],
    ['settings that each fit alone', { namespaces: names(100), ignore: names(90) }, /Lambda allows 4096/],
  ])('is exceeded by %s, which is an error at synth', (_, settings, message) => {
    const synth = () => addPathgateStack(newApp(settings));
    expect(synth).toThrow(InputError);
    expect(synth).toThrow(message);
  });

  it('counts what the deployment fills in, and refuses little that would fit', () => {
    const withBytes = (more: number) => ({ ...EVERY_SETTING, selector: `team${' '.repeat(more + 1)}in (a)` });
    const bytesOf = (settings: object) => {
      const functions = functionsOf(fromContext(settings), 'https://sqs.us-east-1.amazonaws.com');
      return Math.max(...Object.values(functions).map((fn) => JSON.stringify(fn.Environment.Variables).length));
    };
    const room = 4096 - bytesOf(withBytes(0));
    expect(() => addPathgateStack(newApp(withBytes(room + 1)))).toThrow(/Lambda allows 4096/);
    // The region is not known, so each of six URLs is given five bytes more.
    expect(bytesOf(withBytes(room - 30))).toBe(4096 - 30);
  });
});
