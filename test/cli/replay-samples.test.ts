import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { callPathgate } from '../cases/in-process.js';
import { byName, moved, permitOf } from '../cases/support.js';
import { pushPayload } from '../rig/deliveries.js';
import { createRepository } from '../rig/repository.js';

const SAMPLES = ['--apps', 'events/apps.yaml', '--repo', 'events/fleet.fi'];
const MOVED = {
  '01-ping.json': [],
  '02-unrelated.json': [],
  '03-relevant.json': ['cart'],
  '04-shared-base.json': ['web-prod-eu', 'web-prod-us', 'web-staging'],
  '05-two-applications.json': ['mail', 'search'],
  '06-force-push.json': ['mail'],
  '07-tag.json': ['billing'],
};
const payloadOf = (name) => JSON.parse(readFileSync(`events/deliveries/${name}`, 'utf8'));
const CONNECTED = [...SAMPLES, '--answers', 'events/answers.yaml'];
const replay = async (path, given = SAMPLES) =>
  JSON.parse((await callPathgate(['replay', path, ...given, '--json'])).stdout);

describe('the samples', () => {
  test('the deliveries are what GitHub would send for the repository', ({ onTestFinished }) => {
    const repository = createRepository();
    onTestFinished(repository.remove);
    repository.git(['fast-import', '--quiet'], readFileSync('events/fleet.fi'));
    const facts = ({ created, forced, commits, head_commit }) => ({
      created,
      forced,
      commits: [...commits, head_commit].map(({ id, tree_id, message, added, removed, modified }) => [
        id,
        tree_id,
        message,
        { added, removed, modified },
      ]),
    });
    expect(readdirSync('events/deliveries')).toEqual(Object.keys(MOVED));
    const pushes = Object.keys(MOVED).slice(1).map(payloadOf);
    for (const payload of pushes) expect(facts(payload)).toEqual(facts(pushPayload(repository, payload)));
    for (const { ref } of pushes)
      expect(pushes.findLast((push) => push.ref === ref).after).toBe(repository.readRef(ref));
  });

  test('as one story, each push moves what it touches and ends well', async () => {
    const { decisions, events, assumptions } = await replay('events/deliveries');
    const of = (number) => decisions.filter(({ event }) => event === number);
    expect(events.map(({ event }) => moved(of(event)))).toEqual(Object.values(MOVED));
    expect(assumptions).toEqual([expect.stringContaining('assumed'), expect.stringContaining('not connected')]);
    for (const { affected, outcome, patches } of decisions) {
      if (affected) expect(outcome).toBe('synced');
      else expect(patches).toEqual([]);
    }

    const { after } = payloadOf('03-relevant.json');
    expect(byName(of(3)).cart).toMatchObject({
      mode: 'guard',
      files: ['apps/cart/deployment.yaml'],
      fileCount: 1,
      revision: after,
    });
    expect(byName(of(6)).cart.revision).toBe(after);
    expect(of(4).flatMap(({ stage }) => stage ?? [])).toEqual(['staging', 'canary', 'production']);
    expect(permitOf(byName(of(3)).cart)).toEqual([after]);
    expect(permitOf(byName(of(5)).search)).toEqual(['', payloadOf('05-two-applications.json').after]);
    expect(decisions.flatMap(({ patches }) => patches).filter(({ spec }) => spec)).toEqual([]);
  });

  test("with Argo CD's answers, only an edit to the field that Git changes goes", async () => {
    const { decisions, assumptions } = await replay('events/deliveries', CONNECTED);
    const of = (number) => byName(decisions.filter(({ event }) => event === number));
    const { outcome, keeps, drift, patches } = of(3).cart;
    expect([outcome, keeps.length, drift]).toEqual(['synced', 2, undefined]);
    expect(patches.flatMap(({ spec }) => spec ?? [])).toEqual([
      { ignoreDifferences: [expect.objectContaining({ kind: 'Deployment', name: 'cart' })] },
      { ignoreDifferences: null },
    ]);
    expect(of(6).cart.keeps).toEqual(['Deployment/cart']);
    expect(of(5).search).toMatchObject({
      outcome: 'synced',
      drift: { resources: ['Deployment/search spec.replicas'] },
    });
    expect(assumptions).toHaveLength(1);
  });

  test.for([
    ['{}', 0, /lacks the manifests at \w{40} of argocd\/cart/],
    ['', 1, /answers.yaml: it must hold one document/],
    ['a: [', 1, /answers.yaml:1: this is not YAML/],
    ['argocd/cart:\n  manifests: {}\n  managedResources: 1', 1, /answers.yaml:3: argocd\/cart.managedResources: /],
  ])('the answers %j get a message', async ([text, status, message], { onTestFinished }) => {
    const dir = mkdtempSync(join(tmpdir(), 'pathgate-answers-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const file = join(dir, 'answers.yaml');
    writeFileSync(file, text);
    const result = await callPathgate(['replay', 'events/deliveries/03-relevant.json', ...SAMPLES, '--answers', file]);
    expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  });

  test.for(Object.entries(MOVED))('%s means the same alone', async ([name, expected]) => {
    for (const given of [SAMPLES, CONNECTED])
      expect(moved((await replay(`events/deliveries/${name}`, given)).decisions)).toEqual(expected);
  });

  test('the table fits a terminal and shows stages and patches', async () => {
    const { status, stdout, stderr } = await callPathgate(['replay', 'events/deliveries', ...SAMPLES]);
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(Math.max(...stdout.split('\n').map((line) => line.length))).toBeLessThanOrEqual(100);
    expect(stdout).toMatch(/web-prod-eu +guard +2 canary +base\/web\/app.yaml +permit: [0-9a-f]{7}\n/);
    expect(stdout).toContain('   search keeps its hand edit to Deployment/search\n');
  });

  test('doctor finds nothing', async () => {
    expect(JSON.parse((await callPathgate(['doctor', ...SAMPLES, '--json'])).stdout)).toEqual({
      findings: [],
      coverage: {
        total: 8,
        kept: 7,
        exceptions: [expect.objectContaining({ code: 'opted-out', apps: ['argocd/legacy'] })],
      },
    });
  });
});
