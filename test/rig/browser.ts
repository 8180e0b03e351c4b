import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** A page in the machine's own Chromium, for the length of the test. It can reach only loopback. */
export async function openPage() {
  const onPath = NAMES.flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((dir) => join(dir, name)));
  const executablePath = process.env.PATHGATE_TEST_BROWSER || onPath.find((path) => existsSync(path));
  if (!executablePath)
    throw new Error('This test needs Chromium. Put it on PATH, or name it in PATHGATE_TEST_BROWSER.');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  const browser = await chromium.launch({ executablePath, args });
  onTestFinished(() => browser.close());
  return browser.newPage();
}
