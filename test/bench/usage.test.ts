import { describe, expect, it } from 'vitest';
import { charger } from '../../bench/scene/aws/charges.js';

const key = (sk: string) => ({ pk: { S: 'app' }, sk: { S: sk } });
const item = (sk: string, bytes: number) => ({ ...key(sk), body: { S: 'x'.repeat(bytes - 12) } });

describe("the benchmark's count of DynamoDB's units", () => {
  function table() {
    const chargesOf = charger();
    return (action: string, input: object, output = {}) =>
      chargesOf({ action: `dynamodb:${action}`, input, output: JSON.stringify(output) }).map(({ units }) => units);
  }

  it('charges a write for the larger of the old item and the new, also when it is refused', () => {
    const units = table();
    expect(units('PutItem', { Item: item('a', 2049) })).toEqual([3]);
    expect(units('PutItem', { Item: item('a', 100) }, { __type: 'ConditionalCheckFailedException' })).toEqual([3]);
    expect(units('DeleteItem', { Key: key('a') })).toEqual([3]);
    expect(units('PutItem', { Item: item('a', 1024) })).toEqual([1]);
  });

  it('rounds up each item of a batch, but only the page of a query', () => {
    const units = table();
    const Items = [item('a', 1000), item('b', 1000)];
    for (const Item of Items) units('PutItem', { Item });
    const Keys = ['a', 'b', 'absent'].map(key);
    expect(units('BatchGetItem', { RequestItems: { table: { Keys, ConsistentRead: true } } })).toEqual([1, 1, 1]);
    expect(units('Query', { ConsistentRead: true }, { Items })).toEqual([1]);
  });

  it('refuses a call whose cost it does not know', () => {
    expect(() => table()('Scan', {})).toThrow('dynamodb:Scan');
  });
});
