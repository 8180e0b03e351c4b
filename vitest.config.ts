import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { SAFE_VARIABLES } from './test/rig/environment.js';
import { LongestFirst } from './test/rig/longest-first.js';
import { summaryReporter } from './test/rig/summary-reporter.js';
import { CLUSTER_TOOLS, ensureTool, whyUnavailable } from './test/rig/tools.js';

const isWholeRun = process.argv.slice(2).join(' ') === 'run';

/** A whole run installs the programs first, so that it can go on without them. Any other installs what it needs. */
async function whyNoCluster(): Promise<string | undefined> {
  if (!isWholeRun) return CLUSTER_TOOLS.map(whyUnavailable).find(Boolean);
  try {
    for (const tool of CLUSTER_TOOLS) await ensureTool(tool);
    return undefined;
  } catch (error) {
    return (error as Error).message.trim();
  }
}

function leftOutNotice(cause: string): string {
  const files = readdirSync(new URL('test/cluster', import.meta.url), { recursive: true, encoding: 'utf8' });
  const listed = files.filter((file) => file.endsWith('.test.ts')).map((file) => `  test/cluster/${file}`);
  return ['These tests were LEFT OUT, because they need a real Kubernetes and Argo CD:', ...listed, cause].join('\n');
}

const cause = await whyNoCluster();
if (cause && process.env.PATHGATE_REQUIRE_CLUSTER === '1') {
  throw new Error(`PATHGATE_REQUIRE_CLUSTER is set, and the tests in test/cluster cannot run: ${cause}`);
}

/** These start many processes, fill large fleets or search many histories. */
const SLOW = [
  'test/package/surface.test.ts',
  'test/cases/*.test.ts',
  'test/cli/{affected,doctor,install,pause,replay*,serve*}.test.ts',
  'test/analysis/{affected/sets,preview/previews,doctor/cases,charts}.test.ts',
  'test/gate/{third-party-repositories,push-priority,tree-listings,long-sweep}.test.ts',
  'test/hosts/{aws-faults,github-credentials,state-folder}.test.ts',
  'test/{model,fuzz}/*.test.ts',
  'test/secrets/{analysis,gate}.test.ts',
  'test/{gate/links/github,cli/check,cli/setup/checkout}.test.ts',
];

/** These replace modules, globals or variables, or import hooks, so they cannot share a process as the others do. */
const ISOLATED = [
  'test/cdk/*.test.ts',
  'test/watch/fingerprints.test.ts',
  'test/cli/terminal.test.ts',
  'test/git/{local-git,github}.test.ts',
  'test/hosts/{installation,paced-table}.test.ts',
];

/** They do not fit into CI's time: most tests on Argo CD 2 or of its hydrator, and those that install a release. */
const LONG = [
  'test/cluster/{check-routes,guard-oldest,keep-oldest,hydrator-more,setup-more,upgrade}.test.ts',
  'test/package/install.test.ts',
];

const withCluster = {
  // A dozen Go servers share the cores, and spend less of them with one thread each and rarer collections.
  env: { ...SAFE_VARIABLES, GOMAXPROCS: '1', GOGC: '400', GOMEMLIMIT: '800MiB' },
  // A cluster keeps a core busy, so these files wait for the other tests and run two at a time.
  sequence: { groupOrder: 1 },
  maxWorkers: 2,
  maxConcurrency: 10,
  // Keeps a story's whole name in a test's title.
  chaiConfig: { truncateThreshold: 200 },
  testTimeout: 300_000,
  hookTimeout: 600_000,
  expect: { poll: { timeout: 120_000, interval: 200 } },
};

const withoutCluster = {
  env: SAFE_VARIABLES,
  // Loading lib takes longer than most files' tests, so they share processes.
  isolate: false,
  maxWorkers: availableParallelism(),
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    reporters: ['default', summaryReporter(cause && leftOutNotice(cause))],
    globalSetup: 'test/rig/build-first.ts',
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        test: {
          ...withoutCluster,
          name: 'quick',
          include: ['test/**/*.test.ts'],
          exclude: ['test/cluster/**', ...SLOW, ...ISOLATED, ...LONG],
        },
      },
      { test: { ...withoutCluster, name: 'isolated', include: ISOLATED, isolate: true } },
      { test: { ...withoutCluster, name: 'slow', include: SLOW } },
      { test: { ...withCluster, name: 'cluster', include: cause ? [] : ['test/cluster/**/*.test.ts'], exclude: LONG } },
      { test: { ...withCluster, name: 'long', include: cause || isWholeRun ? [] : LONG } },
    ],
  },
});
