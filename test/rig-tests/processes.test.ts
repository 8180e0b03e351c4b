import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { acceptsConnections, freePort, startProcess } from '../rig/processes.js';
import { waitUntil } from '../rig/wait.js';

const dir = mkdtempSync(join(tmpdir(), 'pathgate-processes-'));
afterAll(() => rmSync(dir, { recursive: true }));

const node = (name, script) => ({ command: process.execPath, args: ['-e', script], logFile: join(dir, `${name}.log`) });

test('a server that fails to start is reported with the end of its log', async () => {
  const broken = node('broken', 'console.error("no such flag"); process.exit(3)');
  await expect(startProcess({ ...broken, env: {}, ready: async () => false })).rejects.toThrow(
    'broken ended at its start (3):\nno such flag',
  );
});

test('a server ends when the process that started it is killed', async () => {
  const port = await freePort();
  const server = node('server', `net.createServer((socket) => socket.destroy()).listen(${port}, '127.0.0.1')`);
  const script = `
    import { startProcess } from ${JSON.stringify(new URL('../rig/processes.ts', import.meta.url))};
    await startProcess({ ...${JSON.stringify(server)}, ready: async () => true });`;
  const starter = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script]);
  const isUp = () => acceptsConnections(port).catch(() => false);
  await waitUntil('the server', isUp).finally(() => starter.kill('SIGKILL'));
  await expect.poll(isUp, { timeout: 60_000 }).toBe(false);
});
