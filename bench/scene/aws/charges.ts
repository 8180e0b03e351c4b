// The capacity units that DynamoDB would charge for a call.
import { sum } from '../../support/statistics.js';

type Item = Record<string, { S?: string; N?: string }>;
type Read = { Keys: Item[]; ConsistentRead?: boolean };

export interface TableCall {
  action: string;
  input: {
    Item?: Item;
    Key?: Item;
    ConsistentRead?: boolean;
    RequestItems?: Record<string, Read>;
  };
  output: string;
}

export interface Charge {
  kind: 'read' | 'write';
  units: number;
  /** Of the largest item. */
  bytes: number;
}

const READ_UNIT = 4096;
const WRITE_UNIT = 1024;

const bytesOf = (item: Item): number =>
  sum(Object.entries(item).map(([name, { S, N }]) => name.length + Buffer.byteLength(S ?? N ?? '')));
const unitsOf = (bytes: number, unit: number): number => Math.max(1, Math.ceil(bytes / unit));
const idOf = ({ pk, sk }: Item): string => JSON.stringify([pk?.S, sk?.S]);

/** It must be given every call, since what a call costs depends on the item that is there. */
export function charger(): (call: TableCall) => Charge[] {
  const sizes = new Map<string, number>();

  function read(found: number[], isConsistent?: boolean): Charge {
    const units = unitsOf(sum(found), READ_UNIT) / (isConsistent ? 1 : 2);
    return { kind: 'read', units, bytes: Math.max(0, ...found) };
  }
  const sizeOf = (key: Item): number => sizes.get(idOf(key)) ?? 0;
  const get = (key: Item, isConsistent?: boolean): Charge => read([sizeOf(key)], isConsistent);

  /** A write pays for the larger of the old item and the new, even if its condition fails. */
  function write(key: Item, bytes: number, isRefused = false): Charge {
    const units = unitsOf(Math.max(bytes, sizeOf(key)), WRITE_UNIT);
    if (!isRefused) sizes.set(idOf(key), bytes);
    return { kind: 'write', units, bytes };
  }

  return ({ action, input, output }) => {
    const { Item = {}, Key = {}, ConsistentRead, RequestItems = {} } = input;
    const isRefused = (): boolean => '__type' in JSON.parse(output);
    switch (action) {
      case 'dynamodb:PutItem':
        return [write(Item, bytesOf(Item), isRefused())];
      case 'dynamodb:DeleteItem':
        return [write(Key, 0, isRefused())];
      case 'dynamodb:GetItem':
        return [get(Key, ConsistentRead)];
      case 'dynamodb:BatchGetItem':
        return Object.values(RequestItems).flatMap((of) => of.Keys.map((key) => get(key, of.ConsistentRead)));
      case 'dynamodb:Query': {
        // A query rounds up each page, and the others each item.
        const { Items = [] }: { Items?: Item[] } = JSON.parse(output);
        return [read(Items.map(sizeOf), ConsistentRead)];
      }
      default:
        throw new Error(`The benchmark does not know what ${action} costs.`);
    }
  };
}
