// Plays a range of histories: `npm run test:histories -- [count] [first seed] [--threads <n>]`.
// Without a first seed they are fresh ones. One history alone prints its trace.

import { randomInt } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { playBundled } from './bundle.js';
import { newShares } from './shares.js';

/** Over fewer, the shares vary too much to be judged. */
const ENOUGH = 1000;

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { threads: { type: 'string', default: String(availableParallelism()) } },
});
const [count = 10_000, first = randomInt(1e6, 1e9)] = positionals.map(Number);
const shares = newShares();
let [played, failed] = [0, 0];

console.log(`seeds ${first} to ${first + count - 1}`);
await playBundled({ first, count }, Number(values.threads), ({ seed, tally, trace, failure }) => {
  shares.add(tally);
  if (count === 1) console.log(trace.join('\n'));
  if (failure) console.log(`seed ${seed} (failure ${++failed}, ${trace.length} events): ${failure}`);
  if (++played % 10_000 === 0 && played < count) console.log(`${played} so far, ${failed} failed`);
});
const tooLow = count < ENOUGH ? [] : shares.tooLow();
console.log(
  [
    ...shares.lines(),
    ...tooLow.map((name) => `"${name}" was asserted too rarely`),
    `${played} histories, ${failed} failed`,
  ].join('\n'),
);
process.exitCode = failed > 0 || played !== count || tooLow[0] ? 1 : 0;
