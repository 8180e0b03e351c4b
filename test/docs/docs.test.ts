import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { readSettings } from '../../lib/hosts/aws/stack-settings.js';
import { reference } from '../../scripts/reference.js';
import { runPathgate } from '../rig/cli.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const read = (page: string): string => readFileSync(join(ROOT, page), 'utf8');
const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'bench/README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

const SOURCE_FILES = readdirSync(join(ROOT, 'lib'), { recursive: true, encoding: 'utf8' }).flatMap((path) =>
  path.endsWith('.ts') ? `lib/${path}` : [],
);
const SOURCE = SOURCE_FILES.map(read).join('\n');

/** As GitHub makes them. */
function anchorsOf(page: string): string[] {
  const headings = [...read(page).matchAll(/^#+ (.*)$/gm)];
  return headings.map(([, text]) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe('the docs', () => {
  it.each(PAGES)('have no broken link in %s', (page) => {
    const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
    const broken = links.filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  // The name is not ours on npm, and npx fetches whatever it does not find.
  it.each([...PAGES, 'events/README.md', 'docs/workflow.yaml', 'lib/cdk/pathgate.ts'])(
    'fetch no package by its name in %s',
    (page) => {
      const { name, version, scripts } = JSON.parse(read('package.json'));
      const found = (pattern: RegExp): string[] => [...read(page).matchAll(pattern)].map(([, part]) => part.trim());
      const tarballs = [`./${name}-${version}.tgz`, `./${name}-*.tgz`];
      expect(found(/\b((?:npx|bunx|npm (?:exec|x)|(?:pnpm|yarn) (?:add|dlx)) [\w@-]+)/g)).toEqual([]);
      expect(
        found(/\bnpm (?:install|i|add) (?:--global )?([^`\n]*)/g).filter((what) => !tarballs.includes(what)),
      ).toEqual([]);
      expect(found(/\bnpm run ([\w:]+)/g).filter((script) => !(script in scripts))).toEqual([]);
    },
  );

  it('start a deployment by hand as a dry run, with settings that last', () => {
    const [, shown] = /```json\n(.*?)```/s.exec(read('docs/deployment.md'));
    expect(readSettings(JSON.parse(`{${shown}}`)).dryRun).toBe(true);
    expect(read('README.md')).toMatch(/"pathgate:dryRun": true.{0,80}cdk\.json.{0,40}npm run cdk -- deploy`/s);
    expect(PAGES.filter((page) => /deploy .*(?:-c|--context) /.test(read(page)))).toEqual([]);
  });

  it('have an up-to-date reference; "npm run docs" writes it', () => {
    expect(read('docs/reference.md')).toBe(reference());
  });

  it('name only problem codes and Events that the source has', () => {
    const sections = read('scripts/reference.md').split(/^## /m);
    const rows = sections.filter((section) => /^(?:Problems|Events)\n/.test(section)).join('');
    const names = [...rows.matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) => cell.replaceAll('`', '').split(', '));
    expect(names).toContain('ref-missing');
    // A failure's code is its outcome with hyphens.
    const isKnown = (name: string): boolean =>
      [name, name.replaceAll('-', ' ')].some((one) => SOURCE.includes(`'${one}'`));
    expect(names.filter((name) => !isKnown(name))).toEqual([]);
  });

  it('have each page that the source names', () => {
    const named = [...SOURCE.matchAll(/\bdocs\/[\w-]+\.md/g)].map(([page]) => page);
    expect(named).toContain('docs/runbook.md');
    expect(named.filter((page) => !PAGES.includes(page))).toEqual([]);
  });

  it('name only source files that exist in the architecture', () => {
    const named = [...read('docs/architecture.md').matchAll(/`([\w/-]+\.ts)`/g)].map(([, file]) => file);
    expect(named).toContain('receive.ts');
    expect(named.filter((file) => !SOURCE_FILES.some((path) => path.endsWith(`/${file}`)))).toEqual([]);
  });

  it('show in the README what the samples really print', async () => {
    const [, , ...args] = JSON.parse(read('package.json')).scripts.start.split(' ');
    const { stdout } = await runPathgate(args, { cwd: ROOT });
    const [, shown] = /```text\n(.*?)```/s.exec(read('README.md'));
    expect(stdout).toContain(shown);
  });

  it('show what affected really prints', async () => {
    const [, command, shown] = /```console\n\$ pathgate (.*?)\n(.*?)```/s.exec(read('docs/pull-requests.md'));
    expect((await runPathgate(command.split(' '), { cwd: ROOT })).stdout).toBe(shown);
  });
});
