import { expect, test } from 'vitest';
import { runPathgate } from '../rig/cli.js';

test.for([
  [['enroll', '--yes']],
  [['enroll', '--selector', ' ', '--yes']],
  [['enroll', 'cart', '--selector', 'tier=web']],
  [['enroll', 'cart', '--mode', 'off']],
  [['release', '--yes']],
  [['release', 'cart', '--all']],
])('pathgate %j is a wrong call', async ([args]) => {
  const { status, stderr } = await runPathgate(args, { env: { PATHGATE_SELECTOR: 'team=a' } });
  expect(status).toBe(2);
  expect(stderr).toMatch(/in one way|Allowed choices/);
});
