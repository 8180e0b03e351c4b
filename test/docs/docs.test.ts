import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { SETTING_VARIABLES } from '../../lib/common/settings.js';
import { runPathgate } from '../rig/cli.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const read = (page: string): string => readFileSync(join(ROOT, page), 'utf8');
const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'bench/README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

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
  it.each([...PAGES, 'events/README.md', 'lib/cdk/next-steps.ts'])('fetch no package by its name in %s', (page) => {
    const { name, version, scripts } = JSON.parse(read('package.json'));
    const found = (pattern: RegExp): string[] => [...read(page).matchAll(pattern)].map(([, part]) => part.trim());
    const tarballs = [`./${name}-${version}.tgz`, `./${name}-*.tgz`];
    expect(found(/\b((?:npx|bunx|npm (?:exec|x)|(?:pnpm|yarn) (?:add|dlx)) [\w@-]+)/g)).toEqual([]);
    expect(
      found(/\bnpm (?:install|i|add) (?:--global )?([^`\n]*)/g).filter((what) => !tarballs.includes(what)),
    ).toEqual([]);
    expect(found(/\bnpm run ([\w:]+)/g).filter((script) => !(script in scripts))).toEqual([]);
  });

  it('name every command, annotation and setting in the reference', async () => {
    const { stdout } = await runPathgate(['--help']);
    const commands = [...stdout.split('Commands:')[1].matchAll(/^ {2}(?!help)(\w+)/gm)].map(([, name]) => name);
    const ours = Object.values(ANNOTATIONS).filter((name) => name.startsWith('pathgate/'));
    const names = [...commands, ...ours, ...Object.values(SETTING_VARIABLES)];
    expect(commands).toContain('replay');
    expect(names.filter((name) => !read('docs/reference.md').includes(`\`${name}`))).toEqual([]);
  });

  it.each(['docs/modes.md', 'docs/owners.md'])('say in %s what mode sync costs', (page) => {
    expect(read(page)).toMatch(/ends\s`selfHeal`, and nothing\ssyncs while pathgate is stopped/);
  });

  it('show in the README what the samples really print', async () => {
    const { stdout } = await runPathgate(
      ['replay', 'events/deliveries', '--apps', 'events/apps.yaml', '--repo', 'events/fleet.fi'],
      { cwd: ROOT },
    );
    const [, shown] = /```text\n(.*?)```/s.exec(read('README.md'));
    for (const block of shown.trim().split('\n\n')) expect(stdout).toContain(block);
  });
});
