import { PassThrough } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { LIMITS } from '../../lib/common/limits.js';
import { bodyReader } from '../../lib/hosts/serve/http.js';
import { range } from './support.js';

function sending(read, bytes: number) {
  const request = new PassThrough();
  const result = read(request);
  request.write(Buffer.alloc(bytes));
  return { request, result };
}

describe('the bodies that are being received', () => {
  it('lose the largest when room runs out, and not the newest', async () => {
    const read = bodyReader(100_000);
    const bodies = [40_000, 55_000, 10_000].map((bytes) => sending(read, bytes));
    await turn();
    for (const { request } of bodies) request.end();
    const results = await Promise.all(bodies.map(({ result }) => result));
    expect(results.map((result) => result.status ?? result.length)).toEqual([40_000, 503, 10_000]);
  });

  it('give their room back when they end or break off', async () => {
    const read = bodyReader(100_000);
    for (const _ of range(3)) {
      const broken = sending(read, 90_000);
      await turn();
      broken.request.destroy(new Error('aborted'));
      expect(await broken.result).toMatchObject({ status: 400 });
      const whole = sending(read, 90_000);
      whole.request.end();
      expect(await whole.result).toHaveLength(90_000);
    }
  });

  it('count for more than their bytes when they come a byte at a time', async () => {
    const { request, result } = sending(bodyReader(100_000), 1);
    await turn();
    for (const _ of range(1000)) request.write('x');
    expect(await result).toMatchObject({ status: 503 });
  });

  it('are refused over the limit, also with no declared length', async () => {
    expect(await sending(bodyReader(), LIMITS.bodyBytes + 1).result).toMatchObject({ status: 413 });
  });
});
