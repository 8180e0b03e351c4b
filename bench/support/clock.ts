/** In milliseconds. Unlike `performance.now()`, it is the same in every process of the machine. */
export const now = (): number => Number(process.hrtime.bigint()) / 1e6;
