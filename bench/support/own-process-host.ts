// The other end of `inOwnProcess`.
import type { Reply, Request } from './own-process.js';

const loading = import(process.argv[2] as string);
let methods: Record<string, (...args: unknown[]) => unknown> = {};

async function answer({ id, method, args }: Request): Promise<Reply> {
  try {
    if (method !== 'start') return { id, value: await methods[method]?.(...args) };
    methods = await (await loading).start(...args);
    return { id };
  } catch (error) {
    return { id, error: (error instanceof Error && error.stack) || String(error) };
  }
}

process.on('message', async (request: Request) => process.send?.(await answer(request), () => {}));
// Ctrl-C ends the parent, and the disconnection then cleans up here.
process.on('SIGINT', () => {});
process.on('disconnect', () => Promise.resolve(methods.stop?.()).finally(() => process.exit()));
