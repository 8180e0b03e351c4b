import { sum } from '../support/statistics.js';

/** What AWS would bill. */
export interface Usage {
  invocations: number;
  /** By function. */
  seconds: Record<string, number>;
  fifoRequests: number;
  standardRequests: number;
  readUnits: number;
  writeUnits: number;
  tableWrites: number;
  writtenBytes: number;
  logBytes: number;
}

export const noUsage = (): Usage => ({
  invocations: 0,
  seconds: {},
  fifoRequests: 0,
  standardRequests: 0,
  readUnits: 0,
  writeUnits: 0,
  tableWrites: 0,
  writtenBytes: 0,
  logBytes: 0,
});

type Item = Record<string, { S?: string; N?: string }>;

interface AwsCall {
  action: string;
  resource: string;
  input: { Item?: Item; RequestItems?: Record<string, { Keys: Item[] }> };
  output: string;
}

const bytesOf = (item: Item = {}): number =>
  sum(Object.entries(item).map(([name, { S, N }]) => name.length + Buffer.byteLength(S ?? N ?? '')));
const unitsOf = (bytes: number, unit: number): number => Math.max(1, Math.ceil(bytes / unit));

/** Every read is strongly consistent: a unit for each 4 KB. A query rounds up each page, the others each item. */
function readUnitsOf({ action, input, output }: AwsCall): number {
  const answer: { Item?: Item; Items?: Item[]; Responses?: Record<string, Item[]> } = JSON.parse(output);
  if (action !== 'dynamodb:BatchGetItem') return unitsOf(sum((answer.Items ?? [answer.Item]).map(bytesOf)), 4096);
  const found = Object.values(answer.Responses ?? {}).flat();
  const asked = Object.values(input.RequestItems ?? {}).flatMap(({ Keys }) => Keys);
  return sum(found.map((item) => unitsOf(bytesOf(item), 4096))) + asked.length - found.length;
}

export function addQueueRequests(usage: Usage, queue: string, count: number): void {
  usage[queue.endsWith('.fifo') ? 'fifoRequests' : 'standardRequests'] += count;
}

export function addCall(usage: Usage, call: AwsCall): void {
  if (call.action.startsWith('sqs:')) {
    addQueueRequests(usage, call.resource, 1);
  } else if (/:(Put|Delete)Item$/.test(call.action)) {
    const bytes = bytesOf(call.input.Item);
    usage.tableWrites++;
    usage.writtenBytes += bytes;
    usage.writeUnits += unitsOf(bytes, 1024);
  } else {
    usage.readUnits += readUnitsOf(call);
  }
}
