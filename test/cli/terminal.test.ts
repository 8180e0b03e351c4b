import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { markdownText } from '../../lib/analysis/affected/markdown.js';
import { confirm, printJson, progress } from '../../lib/cli/output/terminal.js';
import { InputError } from '../../lib/common/errors.js';
import { plural, printable } from '../../lib/common/text.js';

const HOSTILE = '\u001b[2J\u009b\u007f\u202e\u2066\u2028\r\n\0';
const stdoutIsTTY = process.stdout.isTTY;

function recorder(isTTY = false) {
  const written = [];
  return { isTTY, written, write: (text) => written.push(text) };
}

/** Colours are chosen when the module loads. */
function loadWith(isTTY, environment = {}) {
  const variables = { NO_COLOR: undefined, FORCE_COLOR: undefined, TERM: 'xterm', ...environment };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  process.stdout.isTTY = isTTY;
  vi.resetModules();
  return import('../../lib/cli/output/terminal.js');
}

afterEach(() => {
  process.stdout.isTTY = stdoutIsTTY;
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

describe('printable', () => {
  it('shows control characters as escapes', () => {
    expect(printable(HOSTILE)).toBe('\\u001b[2J\\u009b\\u007f\\u202e\\u2066\\u2028\\r\\n\\u0000');
  });

  it('leaves ordinary text alone', () => {
    expect(printable('café 日本 👩‍💻 a\\b')).toBe('café 日本 👩‍💻 a\\b');
  });
});

describe('paint', () => {
  it.each([
    [true, {}, true],
    [false, {}, false],
    [false, { CI: 'true' }, false],
    [true, { NO_COLOR: '1' }, false],
    [true, { NO_COLOR: '' }, true],
    [true, { TERM: 'dumb' }, false],
    [false, { FORCE_COLOR: '1' }, true],
    [true, { FORCE_COLOR: '0' }, false],
  ])('with terminal %j and %j, colours: %j', async (isTTY, environment, coloured) => {
    const { paint } = await loadWith(isTTY, environment);
    expect(paint.red('x')).toBe(coloured ? '\u001b[31mx\u001b[39m' : 'x');
  });
});

describe('table', () => {
  it('aligns by display width, escapes cells, and leaves no trailing spaces', async () => {
    const { table } = await loadWith(false);
    const rows = [
      ['日本語', 'a'],
      ['e\u0301', ''],
      ['a\nb', { text: 'c ', tone: 'red' }],
    ];
    expect(table(['NAME', 'STATE'], rows)).toBe('NAME    STATE\n日本語  a\ne\u0301\na\\nb    c');
  });

  it('does not count colours as width', async () => {
    const { table } = await loadWith(true);
    const rows = [
      [{ text: 'a', tone: 'red' }, 'x'],
      ['bbb', { text: '', tone: 'red' }],
    ];
    expect(table([], rows)).toBe('\u001b[31ma\u001b[39m    x\nbbb');
  });
});

describe('printJson', () => {
  it('writes no control character but line breaks, and loses nothing', () => {
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (text) => {
        const output = recorder();
        const value = { [HOSTILE]: [text + HOSTILE] };
        printJson(value, output);
        expect(JSON.parse(output.written[0])).toEqual(value);
        for (const line of output.written[0].split('\n')) expect(printable(line)).toBe(line);
      }),
      { seed: 1 },
    );
  });
});

describe('plural', () => {
  it.each([
    [1, 'file', '1 file'],
    [0, 'file', '0 files'],
    [1200, 'Application', '1,200 Applications'],
    [2, 'delivery', '2 deliveries'],
    [2, 'push', '2 pushes'],
    [2, 'day', '2 days'],
  ])('%i %s', (count, word, expected) => {
    expect(plural(count, word)).toBe(expected);
  });
});

describe('progress', () => {
  function run(output) {
    vi.stubEnv('TERM', 'xterm');
    vi.useFakeTimers();
    const bar = progress('Enrolling\u001b', 12, output);
    for (let item = 0; item < 12; item++) {
      vi.advanceTimersByTime(1000);
      bar.tick();
    }
    bar.done();
    return output.written;
  }

  it('redraws one line on a terminal, and clears it at the end', () => {
    const written = run(recorder(true));
    expect(written.slice(-2)).toEqual(['\r\u001b[KEnrolling\\u001b 12/12', '\r\u001b[K']);
    expect(written.join('')).not.toContain('\n');
  });

  it('writes an occasional plain line to a pipe', () => {
    expect(run(recorder())).toEqual(['Enrolling\\u001b 5/12\n', 'Enrolling\\u001b 10/12\n']);
  });
});

describe('confirm', () => {
  it.each([
    ['y\n', true],
    [' YES \n', true],
    ['\n', false],
    ['yesterday\n', false],
    ['', false],
  ])('takes %j as %j', async (typed, expected) => {
    const input = Object.assign(new PassThrough(), { isTTY: true });
    const output = new PassThrough();
    const answer = confirm('Enrol\u001b?', input, output);
    input.end(typed);
    expect(await answer).toBe(expected);
    expect(String(output.read())).toBe('Enrol\\u001b? [y/N] ');
  });

  it('names --yes when nobody can answer', async () => {
    const answer = confirm('Enrol?', new PassThrough().end('y\n'));
    await expect(answer).rejects.toBeInstanceOf(InputError);
    await expect(answer).rejects.toThrow('--yes');
  });
});

describe('markdownText', () => {
  it.each([
    ['@team <img> [a](b) #1', '`@team <img> [a](b) #1`'],
    ['a|b\nc', '`a\\|b\\nc`'],
    ['a\\|b', '`a\\\\u007cb`'],
    ['`a` @team', '``` `a` @team ```'],
    ['``` @team', '`\\u0060\\u0060\\u0060 @team`'],
    ['', ''],
  ])('keeps %j inside one code span', (text, expected) => {
    expect(markdownText(text)).toBe(expected);
  });
});
