import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkFleet } from '../../lib/analysis/doctor/fleet.js';
import { loadFleet } from '../../lib/analysis/fleet/fleet.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { manifest, yaml } from '../analysis/doctor/support.js';
import { folderWith } from '../analysis/files/scratch.js';
import { runPathgate } from '../rig/cli.js';
import { callPathgate } from './in-process.js';

const ROOT = join(import.meta.dirname, '../..');
const SAMPLE = readFileSync(join(ROOT, 'events/apps.yaml'), 'utf8');
const [CART, MAIL, SEARCH] = readFileSync(new URL('annotated-apps.yaml', import.meta.url), 'utf8').split('---\n');
const REPO = ['--repo', join(ROOT, 'events/fleet.fi')];
const DOCTOR = ['doctor', ...REPO];
const AFFECTED = ['affected', 'main~4', 'main', ...REPO];
const DELIVERY = join(ROOT, 'events/deliveries/03-relevant.json');

/** Runs commands on a folder `argo` with these files. */
function inFolder(files) {
  const cwd = folderWith(Object.fromEntries(Object.entries(files).map(([name, text]) => [`argo/${name}`, text])));
  return async (command, ...args) => {
    const result = await callPathgate([...command, '--apps', 'argo', ...args], { cwd });
    return { ...result, ...(args.includes('--json') && JSON.parse(result.stdout)) };
  };
}

const places = (findings) => findings.map(({ code, file, line }) => `${code} ${file}:${line}`);
const annotated = (text, line) => text.replace('  annotations:\n', `  annotations:\n    ${line}\n`);
const applicationSet = (metadata, annotations) =>
  yaml({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name: 'shops', ...metadata },
    spec: { generators: [], template: { metadata: { annotations }, spec: manifest().spec } },
  });

describe('what is not read', () => {
  const FILES = {
    'cart.yaml': CART,
    'chart/Chart.yaml': 'name: apps',
    'chart/templates/apps.yaml': `{{- range .Values.apps }}\n${MAIL}{{- end }}`,
    'kind.yaml': SEARCH.replace('kind: Application', 'kind: Aplication'),
    'mail.yaml': annotated(MAIL.replace('mode: refresh', 'mode: "off"'), 'pathgate/ingore: "*.md"'),
    'set.yaml': applicationSet({}, { 'pathgate/mdoe': 'off' }),
  };
  const WARNINGS = [
    'applicationset-not-expanded argo/set.yaml:1',
    'near-miss-annotation argo/mail.yaml:8',
    'near-miss-annotation argo/set.yaml:10',
    'near-miss-object argo/kind.yaml:3',
    'template-not-rendered argo/chart/templates/apps.yaml:4',
  ];
  const expectPlacesIn = (text) => {
    for (const warning of WARNINGS) expect(text).toContain(warning.split(' ')[1]);
    expect(text).toContain('helm template argo/chart');
  };

  test('is among the findings of doctor, which passes', async () => {
    const run = inFolder(FILES);
    const { findings, status } = await run(DOCTOR, '--json');
    expect([places(findings), status]).toEqual([WARNINGS, 0]);
    expect(findings.map(({ severity }) => severity)).toEqual(Array(5).fill('warning'));
    expectPlacesIn((await run(DOCTOR)).stdout);
  });

  test('is on the report of affected, in each form, and is said by replay', async () => {
    const run = inFolder(FILES);
    expect(places((await run(AFFECTED, '--json')).warnings).sort()).toEqual(WARNINGS);
    expectPlacesIn((await run(AFFECTED)).stdout);
    expectPlacesIn((await run(AFFECTED, '--markdown')).stdout);
    const { stdout, stderr } = await run(['replay', DELIVERY, ...REPO]);
    expectPlacesIn(stdout + stderr);
  });

  test('is said, and fails, when nothing else is left', async () => {
    const { 'cart.yaml': _, 'mail.yaml': __, 'set.yaml': ___, ...unread } = FILES;
    const run = inFolder(unread);
    for (const { status, stdout, stderr } of [await run(DOCTOR), await run(AFFECTED)]) {
      expect([status, stderr]).toEqual([1, expect.stringContaining('argo holds no Application')]);
      expect(stdout + stderr).toContain('argo/chart/templates/apps.yaml:4');
    }
  });

  test('is found on the Applications of a cluster', async () => {
    const applications = [manifest({ annotations: { 'pathgate/mode': 'off', 'pathgate/mdoe': 'guard' } })];
    const origin = { cluster: memoryCluster({ applications }) };
    const expected = [
      { app: 'argocd/cart', code: 'near-miss-annotation', fix: expect.stringContaining('pathgate/mode') },
    ];
    expect((await checkFleet(origin, DEFAULT_SETTINGS, async () => ({ why: 'no-access' }))).findings).toMatchObject(
      expected,
    );
    expect((await loadFleet(origin, DEFAULT_SETTINGS)).findings).toMatchObject(expected);
  });

  test('stays text in a terminal and in Markdown', async () => {
    const run = inFolder({ '@all [a](b).yaml': annotated(CART, '"pathgate/<img>\\e[2J\\n": x') });
    const { stdout, stderr } = await run(AFFECTED, '--markdown');
    expect(stdout).toContain(
      'at `argo/@all [a](b).yaml:8 (argocd/cart)`: `pathgate does not know the annotation "pathgate/<img>\\u001b[2J\\n"',
    );
    expect(stderr + (await run(AFFECTED)).stdout + (await run(DOCTOR)).stdout).not.toContain('\u001b');
  });
});

describe('a value without quotes', () => {
  test('is a boolean where kubectl takes it for one', async () => {
    const text = SEARCH.replace('{ enabled: true, prune: true }', '{ enabled: on, prune: yes, selfHeal: no }');
    expect(text).not.toBe(SEARCH);
    expect(await inFolder({ 'a.yaml': text })(DOCTOR, '--json')).toMatchObject({ findings: [], status: 0 });
  });

  test.for([
    ['mode: guard', 'mode: off', 9, 'pathgate/mode is read as the boolean false, and must be text', 'in quotes'],
    ['main', '1.10', 14, 'targetRevision is read as the number 1.1, and must be text', 'in quotes'],
    ['main', '{{ .branch }}', 14, 'targetRevision is read as a mapping', 'the template first'],
    ['prune: true', 'prune: "true"', 18, 'prune is read as text', 'true or false, without quotes'],
    ['    repoURL:', '    url:', 12, 'spec.source.repoURL is missing', 'spelling and indentation'],
  ])('is refused with its cause and cure: %s as %s', async ([right, wrong, line, cause, cure]) => {
    const run = inFolder({ 'a.yaml': CART.replace(right, wrong) });
    const expected = { code: 'malformed-application', fix: expect.stringContaining(cure) };
    const { findings, status } = await run(DOCTOR, '--json');
    expect([findings, status]).toMatchObject([[{ ...expected, line, message: expect.stringContaining(cause) }], 1]);
    const { decisions } = await run(AFFECTED, '--json');
    expect(decisions).toMatchObject([{ ...expected, reason: expect.stringContaining(`argo/a.yaml:${line}: `) }]);
  });

  test.for(['true', 'yes', '1.10'])('is reported in the label %s, which a selector asks for', async (value) => {
    const run = inFolder({
      'a.yaml': CART.replace('metadata:', `metadata:\n  labels: {app: ${value}}`),
      'b.yaml': MAIL,
    });
    const expected = [{ app: 'argocd/cart', code: 'malformed-application' }];
    expect((await run(DOCTOR, '-l', `app=${value}`, '--json')).findings).toMatchObject(expected);
    expect((await run(AFFECTED, '-l', `app=${value}`, '--json')).decisions).toMatchObject(expected);
  });
});

describe('standard input', () => {
  test('gives what the file does', async () => {
    const fromFile = await callPathgate([...AFFECTED, '--apps', 'events/apps.yaml']);
    expect(fromFile.status).toBe(0);
    expect(await runPathgate([...AFFECTED, '--apps', '-'], { input: SAMPLE })).toEqual(fromFile);
  });

  test('takes a delivery', async () => {
    const rest = ['--apps', 'events/apps.yaml', ...REPO];
    const piped = await runPathgate(['replay', '-', ...rest], { input: readFileSync(DELIVERY) });
    expect(piped).toEqual(await callPathgate(['replay', DELIVERY, ...rest]));
  });

  test('fails when the command before it printed nothing', async () => {
    expect(await runPathgate([...DOCTOR, '--apps', '-'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('<stdin> holds no Application'),
    });
  });
});

describe('pathgate/waive', () => {
  const LOST = CART.replace('path: apps/cart', 'path: apps/gone');
  const WAIVE = 'pathgate/waive: input-missing, source-unwatched auto-watches-everything';

  test('sets findings aside for one Application, and counts them', async () => {
    const before = await inFolder({ 'a.yaml': LOST })(DOCTOR, '--json');
    expect([before.status, places(before.findings), before.waived]).toEqual([
      1,
      ['input-missing argo/a.yaml:2'],
      undefined,
    ]);

    const run = inFolder({ 'a.yaml': annotated(LOST, WAIVE) });
    const { status, findings, waived } = await run(DOCTOR, '--json');
    expect([status, findings, waived.map(({ code }) => code)]).toEqual([
      0,
      [],
      ['input-missing', 'auto-watches-everything'],
    ]);
    // A waiver hides the finding, and does not make the Application count as protected.
    expect((await run(DOCTOR)).stdout).toMatch(
      /^0 of 1 keep hand edits.*\nChecked 1 Application: 0 errors, 0 warnings, 0 notes, 2 waived\.\n$/s,
    );
    expect((await run(DOCTOR, '--all')).stdout).toContain('argocd/cart input-missing: ');

    const other = LOST.replace('name: cart', 'name: other');
    const both = await inFolder({ 'a.yaml': annotated(LOST, WAIVE), 'b.yaml': other })(DOCTOR, '--json');
    expect([both.status, new Set(both.findings.map(({ app }) => app))]).toEqual([1, new Set(['argocd/other'])]);
  });

  test('holds for a malformed Application, a near miss, a repeated name and an ApplicationSet', async () => {
    const run = inFolder({
      'a.yaml': annotated(CART.replace('main', '1.10'), 'pathgate/waive: malformed-application'),
      'b.yaml': annotated(MAIL.replace('Application', 'application'), 'pathgate/waive: near-miss-object'),
      'c.yaml': SEARCH,
      'd.yaml': annotated(SEARCH, 'pathgate/waive: duplicate-name'),
      'e.yaml': applicationSet(
        { annotations: { 'pathgate/waive': 'applicationset-not-expanded' } },
        { 'pathgate/mode': 'pinned', 'pathgate/waive': 'unknown-mode' },
      ),
    });
    const { status, findings, waived } = await run(DOCTOR, '--json');
    expect([status, findings, waived.length]).toEqual([0, [], 5]);
    expect(places((await run(AFFECTED, '--json')).warnings)).toEqual(['duplicate-name argo/d.yaml:2']);
  });

  test('warns of a word that is no code, and waives nothing for it', async () => {
    const { status, findings } = await inFolder({ 'a.yaml': annotated(LOST, 'pathgate/waive: all') })(DOCTOR, '--json');
    expect(status).toBe(1);
    expect(places(findings)).toContain('unknown-waiver argo/a.yaml:8');
  });
});
