import { vi } from 'vitest';
import { main } from '../../lib/cli/main.js';
import { childEnvironment } from '../rig/environment.js';

/**
 * As `runPathgate`, without the cost of starting Node. It borrows this process's environment, directory and output,
 * so only one may run at a time, and it has no standard input.
 */
export async function callPathgate(args: string[], { env = {}, cwd = '.' } = {}) {
  const before = { env: process.env, cwd: process.cwd(), listeners: process.stdout.listeners('error') };
  const output = { stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => {
      output[name] += text;
      return true;
    }),
  );
  process.env = childEnvironment(env);
  process.chdir(cwd);
  try {
    await main(args);
    return { status: process.exitCode ?? 0, ...output };
  } finally {
    process.exitCode = undefined;
    process.env = before.env;
    process.chdir(before.cwd);
    for (const spy of spies) spy.mockRestore();
    process.stdout.removeAllListeners('error');
    for (const listener of before.listeners) process.stdout.on('error', listener);
  }
}
