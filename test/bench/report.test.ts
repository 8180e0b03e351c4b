import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { writeReport } from '../../bench/report/page.js';
import { ROOT } from '../rig/lambda-template.js';

const PAGES = ['README.md', 'docs/performance.md'];
const timing = (median: number) => ({ median, p95: median, worst: median, samples: 1 });

/** Copies of the real pages, and results with only the time to the patch among 100. */
function reportOn(pathgate: number, reasons: Record<string, string>) {
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-report-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const page of PAGES) cpSync(join(ROOT, page), join(dir, page));
  const figures = { pathgate: timing(pathgate), argo: timing(100), twoCommits: timing(150) };
  const results = join(dir, 'results.json');
  writeFileSync(results, JSON.stringify({ v: 3, latency: { 100: { machine: 'a laptop', figures } } }));
  return {
    write: () => writeReport(results, dir, reasons),
    pages: () => PAGES.map((page) => readFileSync(join(dir, page), 'utf8')),
  };
}

describe("the benchmark's report", () => {
  it('writes the headline times into the README, and a miss with its reason into the manual', () => {
    const { write, pages } = reportOn(200, { 'latency 100': 'Why.' });
    write();
    const [readme, manual] = pages();
    expect(readme).toContain('| Delivery to patch, among 100 | 200 ms | 100 ms |');
    expect(manual).toContain('| at most 1 | 2 | **missed**. Why. |');
  });

  it('refuses a miss with no reason, and leaves the pages alone', () => {
    const { write, pages } = reportOn(200, {});
    const before = pages();
    expect(write).toThrow("Missed with no reason: 'latency 100'");
    expect(pages()).toEqual(before);
  });
});
