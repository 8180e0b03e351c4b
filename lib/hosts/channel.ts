// Calls between two of pathgate's processes, over Node's IPC channel.

import type { EventEmitter } from 'node:events';
import * as errors from '../common/errors.js';
import { NotInstalledError } from '../git/github/tokens.js';

interface Call {
  id: number;
  /** From what the other side offers to one of its functions, such as `['table', 'get']`. */
  path: string[];
  args: unknown[];
}

interface Reply {
  id: number;
  value?: unknown;
  error?: { kind: string; fields: object };
}

/** Callers tell errors apart by their class, which a message does not carry. */
const ERRORS: Record<string, unknown> = { ...errors, NotInstalledError };

/**
 * Lets the other process call the functions in `offered`, and gives a stand-in for what that one offers.
 * If it ends, calls to it stay unanswered.
 */
export function connect<Remote>(peer: EventEmitter, send: (message: object) => void, offered: object): Remote {
  const waiting = new Map<number, (reply: Reply) => void>();
  let lastId = 0;

  async function run({ path, args }: Call): Promise<unknown> {
    const called = path.reduce((owner, name) => Reflect.get(owner, name), offered);
    return (called as (...args: unknown[]) => unknown)(...args);
  }

  peer.on('message', (message: Call | Reply) => {
    const { id } = message;
    if ('path' in message) {
      run(message).then(
        (value) => send({ id, value }),
        (error: unknown) => send({ id, error: packed(error) }),
      );
    } else {
      waiting.get(id)?.(message);
      waiting.delete(id);
    }
  });

  const standIn = (path: string[]): unknown =>
    new Proxy(() => undefined, {
      get: (_, name) => standIn([...path, String(name)]),
      apply: (_, _this, args) =>
        new Promise((resolve, reject) => {
          waiting.set(++lastId, ({ value, error }) => (error ? reject(unpacked(error)) : resolve(value)));
          send({ id: lastId, path, args });
        }),
    });
  return standIn([]) as Remote;
}

function packed(thrown: unknown): Reply['error'] {
  const error = thrown instanceof Error ? thrown : new Error(String(thrown));
  const { message, stack, retryAfterSeconds } = error as errors.UnavailableError;
  return { kind: error.constructor.name, fields: { message, stack, retryAfterSeconds } };
}

function unpacked({ kind, fields }: NonNullable<Reply['error']>): Error {
  const Kind = (ERRORS[kind] ?? Error) as ErrorConstructor;
  return Object.assign(new Kind(), fields);
}
