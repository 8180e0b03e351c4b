/** What was asked of AWS during some time. */
export interface Usage {
  /** By function, the seconds that each invocation took. */
  seconds: Record<string, number[]>;
  readUnits: number;
  writeUnits: number;
  writtenBytes: number;
  /** To SQS, by the kind of queue. */
  requests: Record<'fifo' | 'standard', number>;
  logBytes: number;
}

export const noUsage = (): Usage => ({
  seconds: {},
  readUnits: 0,
  writeUnits: 0,
  writtenBytes: 0,
  requests: { fifo: 0, standard: 0 },
  logBytes: 0,
});

export const invocationsIn = ({ seconds }: Usage): number => Object.values(seconds).flat().length;

export const kindOf = (queue: string): keyof Usage['requests'] => (queue.endsWith('.fifo') ? 'fifo' : 'standard');
