import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { sourceCase } from './sources.js';
import { templates } from './templates.js';

// npm run test:fuzz -- <minutes> [first seed]: fuzzes the readers in a child process, under caps on time and memory.
// With 0 minutes it runs one seed, and prints the time of each step.

const CAPS = { cpuMs: 2000, heapMb: 768, silentMs: 60_000 };

const caseOf = (seed: number) =>
  seed % 4 === 0 ? { name: 'ApplicationSet', steps: { expansion: () => templates.run(seed / 4) } } : sourceCase(seed);

async function work(first: number): Promise<void> {
  for (let seed = first; ; seed++) {
    await new Promise((sent) => process.send({ seed }, sent));
    const { name, steps } = caseOf(seed);
    for (const [step, run] of Object.entries(steps)) {
      const before = process.cpuUsage();
      const fault = await run().then(
        () => undefined,
        (error) => String(error.stack).slice(0, 600),
      );
      const { user, system } = process.cpuUsage(before);
      process.send({ seed, step: `${name}: ${step}`, ms: Math.round((user + system) / 1000), fault });
      if (fault) break;
    }
  }
}

async function watch(minutes: number, first: number): Promise<void> {
  const end = Date.now() + minutes * 60_000;
  const tally = { failures: 0, overASecond: 0, slowest: 0 };
  const fail = (what: string) => console.log(`FAILED ${++tally.failures}: seed ${seed}, ${what}`);
  let [seed, isDone] = [first - 1, false];
  while (!isDone) {
    const execArgv = [...process.execArgv, `--max-old-space-size=${CAPS.heapMb}`];
    const child = fork(fileURLToPath(import.meta.url), ['', String(seed + 1)], { execArgv, stdio: 'ignore' });
    const timer = setTimeout(() => child.kill('SIGKILL'), CAPS.silentMs);
    child.on('message', ({ step, ms, fault, ...message }) => {
      if (isDone) return;
      timer.refresh();
      isDone = !step && message.seed > first && Date.now() >= end;
      if (isDone) return child.kill('SIGKILL');
      ({ seed } = message);
      if (!step) return;
      if (minutes === 0 || ms > 1000) console.log(`seed ${seed}, ${step}: ${ms} ms`);
      tally.overASecond += Number(ms > 1000);
      tally.slowest = Math.max(tally.slowest, ms);
      if (fault || ms > CAPS.cpuMs) fail(`${step}: ${fault ?? 'over the cap on time'}`);
    });
    const signal = await new Promise((ended) => child.on('close', (code, signal) => ended(signal ?? code)));
    clearTimeout(timer);
    if (!isDone) fail(`the process ended with ${signal}`);
    isDone ||= Date.now() >= end;
  }
  console.log(`seeds ${first} to ${seed}:`, tally);
  process.exitCode = tally.failures > 0 ? 1 : 0;
}

const [minutes = '1', first = String(Math.floor(Math.random() * 1e9))] = process.argv.slice(2);
await (minutes === '' ? work(Number(first)) : watch(Number(minutes), Number(first)));
