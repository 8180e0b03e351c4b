/** Runs `use`, and then stops what it was given. */
export async function using<T extends { stop(): unknown }, R>(
  starting: Promise<T>,
  use: (started: T) => Promise<R>,
): Promise<R> {
  const started = await starting;
  try {
    return await use(started);
  } finally {
    await started.stop();
  }
}
