import { expect, test } from 'vitest';
import type { Impact } from '../../../lib/analysis/affected/impact.js';
import { asMarkdown } from '../../../lib/analysis/affected/markdown.js';

const range = { base: 'a'.repeat(40), head: 'b'.repeat(40) };

test.each([
  ['short', 'x', 1200],
  ['long', 'x'.repeat(70_000), 12],
  ['astral', `x${'😀'.repeat(600)}`, 30],
  ['escaped', '\u0001|```'.repeat(300), 12],
])('a report of %s texts fits into a comment', (_, text, many) => {
  const texts = Array.from({ length: many }, (_, index) => `${index}${text}`);
  const impacts = texts.map((one): Impact => {
    const named = { app: one, reason: one, fix: one, rollout: one, stage: one, warnings: [one] };
    return { ...named, affected: true, mode: 'guard', refs: [one], files: [one], fileCount: 9, revision: null };
  });
  const findings = texts.map((one) => ({ app: one, code: one, message: one, fix: one }));
  for (const sections of [0, 3]) {
    const extra = Array.from({ length: sections }, () => ({ heading: 'New errors', findings }));
    const report = asMarkdown(impacts, range, findings, extra);
    expect(report.length).toBeLessThan(61_500);
    expect(report.includes('#### New errors')).toBe(sections > 0);
    expect(report).not.toMatch(/\p{Cs}|\\ud83d/u);
  }
});

test('a section shows its findings as text, and an empty one is left out', () => {
  const findings = [{ app: 'argocd/cart', code: 'input-missing', message: '@all is gone.', fix: 'Add it.' }];
  const sections = [
    { heading: 'Empty', findings: [] },
    { heading: 'New errors', findings },
  ];
  expect(asMarkdown([], range, [], sections).split('\n\n').slice(2)).toEqual([
    '#### New errors',
    '- `input-missing` at `argocd/cart`: `@all is gone.` Fix: `Add it.`\n',
  ]);
});
