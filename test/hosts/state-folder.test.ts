import { existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { lockState } from '../../lib/hosts/serve/state-lock.js';
import { otherProcess, range, scratch } from './support.js';

const key = { partition: 'p', sort: 'count' };

function opened(dir, options) {
  const table = openDiskTable(dir, options);
  onTestFinished(() => table.close());
  return table;
}

describe('the disk table', () => {
  it('keeps every acknowledged write of a process that is killed while writing', async () => {
    const dir = scratch();
    const writer = otherProcess(
      'disk-table.ts',
      `const table = adapter.openDiskTable(${JSON.stringify(dir)});
       for (let n = 1; ; n++) {
         await table.put({ partition: 'p', sort: String(n), version: 1, body: '' }, 0);
         console.log(n);
       }`,
    );
    for (const _ of range(50)) await writer.nextLine();
    await writer.kill();
    let acknowledged = 50;
    while (await writer.nextLine()) acknowledged++;
    const table = opened(dir, { mustExist: true });
    expect((await table.query('p')).length).toBeGreaterThanOrEqual(acknowledged);
    expect(await table.put({ ...key, version: 1, body: '' }, 0)).toBe(true);
  });

  it('loses no conditional increment among several processes', async () => {
    const dir = scratch();
    const table = opened(dir);
    const counters = range(2).map((n) =>
      otherProcess(
        'disk-table.ts',
        `const table = adapter.openDiskTable(${JSON.stringify(dir)});
         const key = ${JSON.stringify(key)};
         await table.put({ partition: 'ready', sort: '${n}', version: 1, body: '' });
         while ((await table.query('ready')).length < 2);
         for (let done = 0; done < 100; ) {
           const version = (await table.get(key))?.version ?? 0;
           if (await table.put({ ...key, version: version + 1, body: '' }, version)) done++;
         }
         console.log('done');`,
      ),
    );
    for (const counter of counters) expect(await counter.nextLine()).toBe('done');
    expect((await table.get(key)).version).toBe(200);
  });

  // An open in one process would undo a commit that another makes at that moment.
  it.each(['open', 'commit'])("waits with each %s for another process's turn, which a kill ends", async (step) => {
    const dir = scratch();
    const table = opened(dir);
    const [turns, ended] = ['turns.mdb', 'ended'].map((name) => join(dir, name));
    const other = otherProcess(
      'turns.ts',
      `const { writeFileSync, writeSync } = await import('node:fs');
       adapter.openTurns(${JSON.stringify(turns)}).take(() => {
         writeSync(1, 'in turn\\n');
         Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
         writeFileSync(${JSON.stringify(ended)}, '');
         process.kill(process.pid, 'SIGKILL');
       });`,
    );
    await other.nextLine();
    if (step === 'open') opened(dir);
    else await table.put({ ...key, version: 1, body: '' });
    expect(existsSync(ended)).toBe(true);
  });

  it('does not blame the table for a damaged lock', async () => {
    const dir = scratch();
    await openDiskTable(dir).close();
    writeFileSync(join(dir, 'turns.mdb'), 'not a database');
    expect(() => openDiskTable(dir)).toThrow(/turns.mdb cannot be opened .* delete it/);
    rmSync(join(dir, 'turns.mdb'));
    expect(await opened(dir).query('p')).toEqual([]);
  });

  it('removes only what has expired', async () => {
    const table = opened(scratch());
    for (const [sort, expiresAt] of [['past', 99], ['future', 101], ['lasting']]) {
      await table.put({ partition: 'p', sort, version: 1, body: '', expiresAt });
    }
    expect(await table.removeExpired(100_000)).toBe(1);
    expect((await table.query('p')).map(({ sort }) => sort)).toEqual(['future', 'lasting']);
  });

  it('explains a folder that is missing, a file, or damaged', () => {
    const dir = scratch();
    expect(() => openDiskTable(join(dir, 'typo'), { mustExist: true })).toThrow(/typo holds no pathgate state/);
    expect(existsSync(join(dir, 'typo'))).toBe(false);
    writeFileSync(join(dir, 'table-v1.mdb'), 'not a database');
    expect(() => openDiskTable(join(dir, 'table-v1.mdb'))).toThrow(/writable folder/);
    expect(() => openDiskTable(dir)).toThrow(/is damaged/);
  });
});

describe('a damaged file', () => {
  async function filled() {
    const dir = scratch();
    const table = openDiskTable(dir);
    for (const n of range(60)) await table.put({ ...key, sort: `${n}`, version: 1, body: 'x'.repeat(n * 150) });
    return { dir, table, path: join(dir, 'table-v1.mdb') };
  }

  it.each([
    ['cut to nothing', (bytes) => bytes.subarray(0, 0)],
    ['cut inside its header', (bytes) => bytes.subarray(0, 5000)],
    ['cut in half', (bytes) => bytes.subarray(0, bytes.length / 2)],
    ['zeroed from the middle on', (bytes) => bytes.fill(0, bytes.length / 2)],
    ['zeroed after its header', (bytes) => bytes.fill(0, 8192)],
    [
      'zeroed inside one item',
      (bytes) => bytes.fill(0, bytes.indexOf('x'.repeat(8800)), bytes.indexOf('x'.repeat(8800)) + 9),
    ],
  ])('that is %s is refused with the cure, and left as it is', async (_, spoil) => {
    const { dir, table, path } = await filled();
    await table.close();
    const spoilt = spoil(readFileSync(path));
    writeFileSync(path, spoilt);
    expect(() => openDiskTable(dir)).toThrow(/table-v1.mdb is damaged: .* restore the file or delete it/);
    expect(readFileSync(path).equals(spoilt)).toBe(true);
  });

  it.each([
    ['cut short', (path) => truncateSync(path, 8192)],
    ['removed', (path) => rmSync(path)],
  ])('that is %s while in use fails each call with the cure', async (how, spoil) => {
    const { table, path } = await filled();
    spoil(path);
    const failure = { name: 'UnavailableError', message: expect.stringContaining(`is damaged: it was ${how}`) };
    await expect(table.query('p')).rejects.toMatchObject(failure);
    await expect(table.put({ ...key, version: 1, body: '' })).rejects.toMatchObject(failure);
    expect(table.trouble()).toEqual(failure.message);
    await table.close();
  });
});

describe.each([
  ['short', 'state'],
  ['long', 'state'.repeat(40)],
])('the lock on a folder with a %s path', (_length, name) => {
  it('is refused while it is held, and leaves nothing behind', async () => {
    const dir = join(scratch(), name);
    const unlock = await lockState(dir);
    await expect(lockState(dir)).rejects.toThrow(/Another "pathgate serve" is using/);
    await unlock();
    await (await lockState(dir))();
    expect(readdirSync(dir)).toEqual([]);
  });

  it('is free as soon as its holder is killed', async () => {
    const dir = join(scratch(), name);
    const holder = otherProcess(
      'state-lock.ts',
      `await adapter.lockState(${JSON.stringify(dir)}); console.log('held');`,
    );
    expect(await holder.nextLine()).toBe('held');
    await expect(lockState(dir)).rejects.toThrow(/Another/);
    await holder.kill();
    await (await lockState(dir))();
    expect(readdirSync(dir)).toEqual([]);
  });
});
