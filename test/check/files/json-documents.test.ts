import { describe, expect, it } from 'vitest';
import { jsonDocuments } from '../../../lib/check/files/json-documents.js';

const read = (text) => jsonDocuments(text, 'a.json');

describe('jsonDocuments', () => {
  it.each([
    ['{"a": [1]}', [{ a: [1] }]],
    ['{}{},\n[1] "two"\ufeff{}', [{}, {}, [1], 'two', {}]],
    ['# "one\n{"a": "#1 // /*", // "two\n"b": [true,# three\n], /* # */}', [{ a: '#1 // /*', b: [true] }]],
    ['// nothing', []],
  ])('reads %j', (text, values) => {
    expect(read(text).values).toStrictEqual(values);
  });

  it.each([
    ['undefined', 1],
    ['{\n"a": 1\n"b": 2\n}', 3],
    ['{\n"a": 1,\n"b": oops,\n"c": 3\n}', 3],
    ['{\n"a": "open\n}', 2],
    ['{\n"a": [1,\n\n', 2],
    ['{\n"a": 1\n', 2],
    ['{}\n\nmore', 3],
    ['/*\n*/ {}\n[[[[\n"\\q"]]]]', 4],
  ])('finds the fault in %j on line %i', (text, line) => {
    expect(() => read(text)).toThrow(`a.json:${line}: this is not valid JSON`);
  });

  it('names the cause, and does not repeat the text around it', () => {
    expect(() => read('{"token": hunter2}')).toThrow(
      /^a.json:1: this is not valid JSON \(invalid symbol\). Correct it here or just above.$/,
    );
  });

  it('names the fence that pasting left behind', () => {
    expect(() => read('```json\n{}\n```')).toThrow('a.json:1: this is not valid JSON (a Markdown fence)');
  });

  it('refuses nesting without end', () => {
    expect(() => read('['.repeat(100_000))).toThrow('a.json:1: this is not valid JSON (nested too deeply)');
  });
});
