import { fork } from 'node:child_process';
import { once } from 'node:events';
import { childEnvironment } from '../../test/rig/environment.js';

export interface Request {
  id: number;
  method: string;
  args: unknown[];
}

export interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}

export type Remote<T> = {
  [K in keyof T]: T[K] extends (...args: infer A) => infer R ? (...args: A) => Promise<Awaited<R>> : never;
};

/**
 * Calls a module's `start` in a process of its own, and gives the methods of what that returns.
 * Servers that stand in for a service run this way, so that their work never delays the clock's event loop.
 */
export async function inOwnProcess<T extends { stop(): unknown }>(module: URL, ...args: unknown[]): Promise<Remote<T>> {
  const child = fork(new URL('own-process-host.ts', import.meta.url), [module.href], {
    serialization: 'advanced',
    env: childEnvironment({ AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' }),
  });
  const exited = once(child, 'exit');
  const waiting = new Map<number, (reply: Reply) => void>();
  let calls = 0;
  child.on('message', (reply: Reply) => waiting.get(reply.id)?.(reply));
  const ended = `The process of ${module.pathname} has ended.`;
  child.on('exit', () => {
    for (const [id, settle] of waiting) settle({ id, error: ended });
  });

  async function call(method: string, ...args: unknown[]): Promise<unknown> {
    const id = calls++;
    const { value, error } = await new Promise<Reply>((resolve) => {
      waiting.set(id, resolve);
      child.send({ id, method, args } satisfies Request, (failure) => failure && resolve({ id, error: ended }));
    });
    waiting.delete(id);
    if (error) throw new Error(error);
    return value;
  }

  async function stop(): Promise<void> {
    if (child.connected) child.disconnect();
    await exited;
  }

  await call('start', ...args).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return new Proxy({} as Remote<T>, {
    // A `then` would make it pass for a promise.
    get: (_, method: string) => (method === 'then' ? undefined : method === 'stop' ? stop : call.bind(null, method)),
  });
}
