import { existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import { lockState } from '../../lib/hosts/serve/state-lock.js';
import { otherProcess, range, scratch } from './support.js';

const key = { partition: 'p', sort: 'count' };

/** As `serve` opens it. */
function opened(dir, onDamage = expect.unreachable) {
  const table = openStateFolder(dir, onDamage);
  onTestFinished(() => table.close());
  return table;
}

describe('the disk table', () => {
  it('can be read while another process writes, and loses nothing when that is killed', async () => {
    const dir = scratch();
    const writer = otherProcess(
      'disk-table.ts',
      `const table = lib.openStateFolder(${JSON.stringify(dir)}, () => {});
       for (let n = 1; ; n++) {
         await table.put({ partition: 'p', sort: String(n), version: 1, body: '' }, 0);
         console.log(n);
         await new Promise((resolve) => setTimeout(resolve, 1));
       }`,
    );
    await writer.nextLine();
    const reader = openStateFolder(dir);
    onTestFinished(() => reader.close());
    for (const _ of range(49)) await writer.nextLine();
    expect((await reader.query('p')).length).toBeGreaterThanOrEqual(50);
    await writer.kill();
    let acknowledged = 50;
    while (await writer.nextLine()) acknowledged++;
    expect((await reader.query('p')).length).toBeGreaterThanOrEqual(acknowledged);
  });

  // An open in one process would undo a commit that another makes at that moment.
  it.each(['open', 'commit'])('waits with each %s for the mutex, which a killed process lets go', async (step) => {
    const dir = scratch();
    const table = opened(dir);
    const [mutex, ended] = ['turns.mdb', 'ended'].map((name) => join(dir, name));
    const other = otherProcess(
      'state-file.ts',
      `const { writeFileSync, writeSync } = await import('node:fs');
       lib.openMutex(${JSON.stringify(mutex)}).hold(() => {
         writeSync(1, 'held\\n');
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

  it('keeps the table when only the file of the mutex is damaged', async () => {
    const dir = scratch();
    const table = openStateFolder(dir, expect.unreachable);
    await table.put({ ...key, version: 1, body: '' });
    await table.close();
    writeFileSync(join(dir, 'turns.mdb'), 'not a database');
    expect(await opened(dir).query('p')).toHaveLength(1);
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
    expect(() => openStateFolder(join(dir, 'typo'))).toThrow(/typo holds no pathgate state/);
    expect(existsSync(join(dir, 'typo'))).toBe(false);
    const path = join(dir, 'table-v1.mdb');
    writeFileSync(path, 'not a database');
    expect(() => opened(path)).toThrow(/writable folder/);
    expect(() => openStateFolder(dir)).toThrow(/table-v1.mdb is damaged: .* Restart "pathgate serve"/);
    expect(readFileSync(path, 'utf8')).toBe('not a database');
  });
});

describe('a damaged file', () => {
  async function filled() {
    const dir = scratch();
    const table = openStateFolder(dir, expect.unreachable);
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
  ])('that is %s is set aside with one warning, and a new one begun', async (_, spoil) => {
    const { dir, table, path } = await filled();
    await table.close();
    const spoilt = spoil(readFileSync(path));
    writeFileSync(path, spoilt);
    const causes = [];
    const fresh = opened(dir, (cause) => causes.push(cause));
    expect(causes).toHaveLength(1);
    expect(readFileSync(`${path}.damaged`).equals(spoilt)).toBe(true);
    expect(await fresh.query('p')).toEqual([]);
    expect(await fresh.put({ ...key, version: 1, body: '' }, 0)).toBe(true);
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
    const holder = otherProcess('state-lock.ts', `await lib.lockState(${JSON.stringify(dir)}); console.log('held');`);
    expect(await holder.nextLine()).toBe('held');
    await expect(lockState(dir)).rejects.toThrow(/Another/);
    await holder.kill();
    await (await lockState(dir))();
    expect(readdirSync(dir)).toEqual([]);
  });
});
