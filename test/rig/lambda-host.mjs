// Plays Lambda's Node.js runtime: loads a bundle once, and calls its handler for each message from the parent.
import { pathToFileURL } from 'node:url';

const [file, exportName] = process.argv.slice(2);
const loading = import(pathToFileURL(file));

process.on('disconnect', () => process.exit());
process.on('message', async ({ event, context, timeoutSeconds }) => {
  const { [exportName]: handler } = await loading;
  const end = Date.now() + timeoutSeconds * 1000;
  const outcome = await handler(event, { ...context, getRemainingTimeInMillis: () => end - Date.now() }).then(
    (result) => ({ result }),
    (error) => ({ error: error.stack }),
  );
  // Marks the end of this invocation's output, which travels apart from its result.
  process.stdout.write(`END ${context.awsRequestId}\n`);
  process.send(outcome);
});
