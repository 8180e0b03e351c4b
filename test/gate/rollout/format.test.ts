import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { amountOf, parseRollout, rolloutFileSchema, rolloutSpecSchema } from '../../../lib/gate/rollout/format.js';

const selector = { matchLabels: { app: 'lb' } };
const HEAD = 'selector: {matchLabels: {app: lb}}\n';
const ROLLOUT = `${HEAD}stages:
  - {name: canary, selector: {matchLabels: {environment: staging}}, maxTargets: 1, soak: 1h30m}
  - {name: rest, maxParallel: 25%, timeout: 90s}
`;
const withStage = (lines) => `${HEAD}stages:\n  - name: one\n    ${lines}\n`;

describe('parseRollout', () => {
  it('reads stages, amounts and durations, and fills in the defaults', () => {
    const { spec } = parseRollout(ROLLOUT);
    expect(spec).toEqual({
      selector,
      stages: [
        {
          name: 'canary',
          selector: { matchLabels: { environment: 'staging' } },
          maxTargets: { count: 1 },
          soakSeconds: 5400,
          timeoutSeconds: 1800,
        },
        { name: 'rest', selector: {}, maxParallel: { percent: 25 }, soakSeconds: 0, timeoutSeconds: 90 },
      ],
    });
    expect(rolloutSpecSchema.parse(JSON.parse(JSON.stringify(spec)))).toEqual(spec);
  });

  it('uses a top-level time-out for stages that set none', () => {
    const { spec } = parseRollout(`version: 1\ntimeout: 2h\n${ROLLOUT}`);
    expect(spec.stages.map((stage) => stage.timeoutSeconds)).toEqual([7200, 90]);
  });

  it('reads the same with a byte-order mark, CRLF, comments and empty documents', () => {
    expect(parseRollout(`\ufeff---\n# note\n---\n${ROLLOUT}---\n`.replaceAll('\n', '\r\n'))).toEqual(
      parseRollout(ROLLOUT),
    );
  });

  it('follows anchors and merge keys', () => {
    const { spec } = parseRollout(`${HEAD}stages:\n  - &a {name: a, soak: 1m}\n  - {<<: *a, name: b}`);
    expect(spec.stages[1]).toMatchObject({ name: 'b', soakSeconds: 60 });
  });

  it.each([
    ['no', 'no'],
    ['2025-01-01', '2025-01-01'],
    ['0b10', '0b10'],
    ['!custom lb', 'lb'],
  ])('reads the label value %s as text', (written, app) => {
    const { spec } = parseRollout(`selector: {matchLabels: {app: ${written}}}\nstages: [{name: a}]`);
    expect(spec.selector).toEqual({ matchLabels: { app } });
  });

  it.each([
    [withStage('maxParalel: 2'), 4, 'stages[0].maxParalel: this key is unknown; the keys here are name, selector'],
    [withStage('maxTargets: 0'), 4, 'a whole number from 1 up'],
    [withStage('maxTargets: 1.5'), 4, 'a whole number from 1 up'],
    [withStage('maxParallel: 101%'), 4, 'from 1% to 100%'],
    [withStage('soak: 10'), 4, 'such as 90s'],
    [withStage('soak: 1d'), 4, 'such as 90s'],
    [withStage('soak: 99999999999h'), 4, 'too long'],
    [withStage('timeout: 0s'), 4, 'longer than zero'],
    [withStage('selector:\n      environment: staging'), 5, 'the keys here are matchLabels, matchExpressions'],
    [withStage('selector:\n      matchLabels:\n        canary: true'), 6, 'put it in quotes'],
    [withStage('selector: {matchLabels: {"a b": c}}'), 4, 'a label key is'],
    [withStage('soak: 1m\n  - name: one'), 5, 'an earlier stage has this name'],
    [withStage('soak: 1m\n  - soak: 1m'), 5, 'stages[1].name: this key is required'],
    [withStage('soak: 1m\n    soak: 2m'), 5, 'not valid YAML'],
    [withStage('soak: [1m'), 4, 'not valid YAML'],
    [withStage('soak: *missing'), 4, 'unidentified alias'],
    [withStage('soak:1m\n\n    maxTargets: 1'), 4, 'a colon and a space'],
    [`${HEAD}stages:\n  - name one\n    soak: 1m`, 3, 'a colon and a space'],
    [withStage('soak: 1m\n     maxTargets: 1'), 5, 'bad indentation'],
    [`stages:\n  - name: @one\n${HEAD}`, 2, 'not valid YAML'],
    [`${HEAD}stages: &loop [*loop]`, 3, 'nested over the limit'],
    [`${HEAD}a: &a [${'1,'.repeat(999)}]\nstages: [${'*a,'.repeat(999)}]`, 3, 'aliases expand past the limit'],
    [`${ROLLOUT}version: 2`, 5, 'the only version is 1'],
    [`${HEAD}stages: []`, 2, 'at least one stage'],
    [`${HEAD}stage: []`, 2, 'stage: this key is unknown'],
  ])('gives the line, the cause and the selector for fault %#', (text, line, cause) => {
    expect(parseRollout(text)).toEqual({ error: { line, cause: expect.stringContaining(cause) }, selector });
  });

  it.each([
    ['# nothing', 1, 'empty'],
    ['words', 1, 'must be a mapping'],
    ['stages: [{name: a}]', 1, 'selector: this key is required'],
    ['selector: {app: lb}\nstages: [{name: a}]', 1, 'selector.app'],
    ['selector: {matchLabels: {app: lb}\nstages: [{name: a}]', 2, 'not valid YAML'],
    ['selector:\n  matchLabels: {app: lb}\n matchExpressions: []\nstages: [{name: a}]', 3, 'not valid YAML'],
    [`${ROLLOUT}selector: {}`, 5, 'not valid YAML'],
    [`${ROLLOUT}---\n${ROLLOUT}`, 5, 'its own ConfigMap'],
    ['['.repeat(20_000), 1, 'nested over the limit'],
    ['#'.repeat(200_000), 1, '128 KB'],
  ])('gives no selector for fault %#, which leaves it in doubt', (text, line, cause) => {
    expect(parseRollout(text)).toEqual({ error: { line, cause: expect.stringContaining(cause) } });
  });

  it('gives a valid rollout or a line of the text, however the text is damaged', () => {
    const damage = fc.string({ unit: fc.constantFrom(...'{}[]:,-*&!|"\'#%?\n\t a1'), maxLength: 4 });
    fc.assert(
      fc.property(fc.nat(ROLLOUT.length), fc.nat(5), damage, (at, removed, inserted) => {
        const text = ROLLOUT.slice(0, at) + inserted + ROLLOUT.slice(at + removed);
        const { spec, error } = parseRollout(text);
        if (spec) expect(rolloutSpecSchema.parse(spec)).toEqual(spec);
        else expect(text.split('\n')[error.line - 1]).toBeDefined();
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe('amountOf', () => {
  it.each([
    [{ count: 3 }, 100, 3],
    [{ percent: 25 }, 11, 2],
    [{ percent: 25 }, 1, 1],
    [{ percent: 29 }, 100, 29],
  ])('%j of %i is %i', (amount, total, expected) => {
    expect(amountOf(amount, total)).toBe(expected);
  });
});

describe('schemas/rollout.schema.json', () => {
  it('equals the format that is enforced (UPDATE_SCHEMA=1 writes it again)', () => {
    const file = new URL('../../../schemas/rollout.schema.json', import.meta.url);
    const schema = JSON.stringify(z.toJSONSchema(rolloutFileSchema, { target: 'draft-7' }), null, 2);
    if (process.env.UPDATE_SCHEMA) writeFileSync(file, `${schema}\n`);
    expect(JSON.parse(readFileSync(file, 'utf8'))).toEqual(JSON.parse(schema));
  });
});
