import { expect, it } from 'vitest';
import { InputError } from '../../lib/common/errors.js';
import { installationNameFault } from '../../lib/common/names.js';
import { DEFAULT_SETTINGS, settingsToEnvironment } from '../../lib/common/settings.js';
import { githubApiUrl, settingsFromEnvironment } from '../../lib/hosts/environment.js';

it('gives the defaults for unset and blank variables', () => {
  expect(settingsFromEnvironment({ PATHGATE_DEFAULT_MODE: ' ', PATHGATE_SELECTOR: '' })).toEqual(DEFAULT_SETTINGS);
  expect(settingsToEnvironment({ selector: undefined })).toEqual({});
});

it('reads back every setting that was written', () => {
  const settings = {
    installation: 'prod-eu',
    defaultMode: 'refresh',
    defaultPaths: 'annotation',
    defaultOnDrift: 'hold',
    namespaces: ['argocd', 'team-a'],
    argocdNamespace: 'gitops',
    selector: 'tier in (web,api),!legacy',
    ignore: ['*.md', '!keep.md', 'a,b\\;c'],
    githubServerUrl: 'https://git.example.com',
    dryRun: true,
    commitStatus: true,
    applicationSets: true,
    pullRequests: true,
    publicDiffs: true,
    logRetentionDays: 7,
  };
  expect(settingsFromEnvironment(settingsToEnvironment(settings))).toEqual(settings);
});

it.each(['Prod_EU.1', 'prod-', 'a'.repeat(63)])('takes the installation %s, which cannot name resources', (name) => {
  expect(settingsFromEnvironment({ PATHGATE_INSTALLATION: name }).installation).toBe(name);
  expect(installationNameFault(name)).toContain('must be');
});

it('reports every wrong variable at once, by name, and repeats no password', () => {
  const env = {
    PATHGATE_INSTALLATION: 'a b',
    PATHGATE_DEFAULT_MODE: 'pinned',
    PATHGATE_NAMESPACES: 'argocd,team-*',
    PATHGATE_ARGOCD_NAMESPACE: 'a,b',
    PATHGATE_SELECTOR: 'tier in (',
    PATHGATE_IGNORE: 'x'.repeat(600),
    GITHUB_SERVER_URL: 'https://me:hunter2@git.example.com',
    PATHGATE_DRY_RUN: 'ture',
    PATHGATE_COMMIT_STATUS: 'maybe',
    PATHGATE_LOG_RETENTION_DAYS: '0',
  };
  const read = () => settingsFromEnvironment(env);
  expect(read).toThrow(InputError);
  for (const variable of Object.keys(env)) expect(read).toThrow(variable);
  expect(read).not.toThrow('hunter2');
});

it.each(['pin', 'sync'])('refuses the default mode %s with the cure', (mode) => {
  expect(() => settingsFromEnvironment({ PATHGATE_DEFAULT_MODE: mode })).toThrow(
    /^PATHGATE_DEFAULT_MODE is "\w+", but must be guard, refresh or off\. Leave it out for guard, and see CHANGELOG\.md/,
  );
});

it.each([
  [{}, 'https://api.github.com'],
  [{ GITHUB_SERVER_URL: 'https://GitHub.com/' }, 'https://api.github.com'],
  [{ GITHUB_SERVER_URL: 'https://acme.ghe.com' }, 'https://api.acme.ghe.com'],
  [{ GITHUB_SERVER_URL: 'https://git.example.com:8443/' }, 'https://git.example.com:8443/api/v3'],
  [{ GITHUB_SERVER_URL: 'https://acme.ghe.com', GITHUB_API_URL: 'http://127.0.0.1:81/' }, 'http://127.0.0.1:81'],
])('finds the API for %j', (env, url) => {
  expect(githubApiUrl(env)).toBe(url);
});

it.each(['http://git.example.com', 'http://127.0.0.1.example.com', 'git.example.com'])(
  'refuses the API URL %s',
  (url) => {
    expect(() => githubApiUrl({ GITHUB_API_URL: url })).toThrow(/^GITHUB_API_URL must .*https/);
  },
);
