import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { runPathgate } from '../rig/cli.js';
import { startGitHub } from '../rig/github.js';
import { type Deployment, deploy } from '../rig/lambda.js';
import { offlineAws } from '../rig/lambda-template.js';

// The links themselves are tried on a real cluster, in test/cluster/check.test.ts.

describe('check, where a function gives no proofs', () => {
  const home = mkdtempSync(join(tmpdir(), 'pathgate-check-'));
  let stack: Deployment;
  let github: Awaited<ReturnType<typeof startGitHub>>;
  beforeAll(async () => {
    github = await startGitHub();
    stack = await deploy({ githubServerUrl: github.url, pullRequests: true });
  });
  afterAll(async () => {
    await Promise.all([stack?.stop(), github?.close()]);
    rmSync(home, { recursive: true });
  });

  const check = (...args: string[]) => runPathgate(['check', ...args], { env: offlineAws(home, stack.aws.endpoint) });
  const linesOf = (stdout: string, link: string) => stdout.match(new RegExp(`(?<=^\\w+ +${link} +)\\S.*`, 'gm'));

  function change(name: string, changes: object): void {
    const fn = stack.functions[name];
    const { definition } = fn;
    fn.definition = { ...definition, ...changes };
    onTestFinished(() => fn.update(definition));
  }

  function replaceCode(name: string, handler: string, changes = {}): void {
    const folder = mkdtempSync(join(home, 'code-'));
    writeFileSync(join(folder, 'index.mjs'), `export const handler = ${handler};`);
    change(name, { folder, ...changes });
  }

  it('names each with its own cause, and still shows what the others say', async () => {
    change('receive', { FunctionName: 'deleted' });
    change('plan', { ReservedConcurrentExecutions: 0 });
    replaceCode('apply', "async () => { throw new RangeError('MARKER') }");
    replaceCode('preview', '() => new Promise(() => {})', { Timeout: 1 });
    const { status, stdout } = await check();
    expect(linesOf(stdout, 'functions')).toEqual([
      'receive: it does not exist in us-east-1',
      'plan: Lambda throttles it',
      'apply: it crashed (RangeError)',
      'preview: it crashed (Sandbox.Timedout)',
    ]);
    expect(linesOf(stdout, 'cluster')).toEqual([expect.stringMatching(/^sweep: The secret .*kubeconfig is missing/)]);
    expect(stdout).toContain('fix: read its log, /aws/lambda/pathgate-default-apply');
    expect(stdout).not.toContain('MARKER');
    expect(status).toBe(1);
  });

  it('tells an earlier release and a later one', async () => {
    replaceCode('sweep', 'async () => {}');
    replaceCode('plan', 'async ({ Records }) => Records.map(String)');
    replaceCode('apply', "async () => ({ v: 2, proofs: [{ link: 'all', outcome: 'ok', message: 'fine' }] })");
    const { status, stdout } = await check();
    expect([status, linesOf(stdout, 'functions')]).toEqual([
      1,
      [
        'sweep: it is of an earlier release, which has no proofs',
        'plan: it fails on the request (TypeError), as an earlier release does',
        'apply: it is of a later release',
      ],
    ]);
  });

  it("shows a function's text as text", async () => {
    const proofs = [{ link: 'x', outcome: 'broken', message: 'a\u001b[2J\nok  forged', fix: '\u202e' }];
    replaceCode('preview', `async () => (${JSON.stringify({ v: 1, proofs })})`);
    expect((await check()).stdout).toMatch(/preview: a\\u001b\[2J\\nok {2}forged\n +fix: \\u202e\n/);
  });

  it("names the caller's missing rights", async () => {
    onTestFinished(() => stack.denied.clear());
    stack.denied.add('lambda:ListEventSourceMappings');
    expect((await check()).stdout).toMatch(/^unknown +triggers .*\n +fix: .*lambda:ListEventSourceMappings/m);
    stack.denied.add('lambda:InvokeFunction');
    const { status, stdout } = await check('--json');
    const fix = 'allow your IAM identity lambda:InvokeFunction on the functions pathgate-default-* in us-east-1';
    expect([status, JSON.parse(stdout)]).toMatchObject([1, { passed: false, links: [{ outcome: 'broken', fix }] }]);
  });

  it.each([
    [['--installation', 'other'], 'There is no installation "other" in us-east-1'],
    [['--installation', 'Not.One'], '--installation must be'],
    [['--url', 'not a url'], '--url must be a URL'],
    [['--url', 'URL'], 'GITHUB_WEBHOOK_SECRET is not set'],
  ])('refuses %j', async (args, cause) => {
    const given = args.map((arg) => (arg === 'URL' ? github.url : arg));
    expect(await check(...given)).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining(cause) });
  });
});
