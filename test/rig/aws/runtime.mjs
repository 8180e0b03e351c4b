// Plays Lambda's Node.js runtime: loads a bundle once, and calls its handler for each message from the parent.
import { pathToFileURL } from 'node:url';

const [file, exportName] = process.argv.slice(2);
const trueNow = Date.now;
process.on('disconnect', () => process.exit());
const { [exportName]: handler } = await import(pathToFileURL(file));

process.on('message', async ({ event, context, timeoutMs, speed, clockAheadMs }) => {
  Date.now = () => trueNow() + clockAheadMs;
  const start = Date.now();
  const getRemainingTimeInMillis = () => timeoutMs - (Date.now() - start) * speed;
  let outcome;
  try {
    outcome = { result: await handler(event, { ...context, getRemainingTimeInMillis }) };
  } catch (error) {
    outcome = { error: { errorType: error.name, errorMessage: error.message, trace: error.stack?.split('\n') } };
  }
  // On the same stream as the log, so that the outcome comes after all that the invocation wrote.
  process.stdout.write(`END ${JSON.stringify(outcome)}\n`);
});
process.stdout.write('END {}\n');
