import { type Application, appName } from '../../core/argocd/application.js';
import { InputError } from '../../core/errors.js';
import { logEntry } from '../../core/record/decision-log.js';
import type { AppRecord } from '../../core/record/schema.js';
import { DEFAULT_SETTINGS } from '../../core/settings.js';
import { nearNames } from '../../core/status/near-names.js';
import { whyUnserved } from '../../core/status/unserved.js';
import { recentDecisions } from '../../pipeline/store/decision-log.js';
import { type Overview, readOverview } from '../../services/overview/overview.js';
import { type Opened, withInstallation } from '../context/installation.js';
import type { OperatorOptions } from '../context/installation-options.js';
import { asApplication, otherCluster, readCluster, type Unread } from '../context/read-cluster.js';
import { isProblem } from '../output/notices.js';
import { printJson } from '../output/terminal.js';
import { answerFor, type Explanation, printExplanation } from './explanation.js';

/** Kubernetes allows 63 characters for a namespace, and 253 for a name. */
const LONGEST_NAME = 317;

export function runExplain(typed: string, options: OperatorOptions & { limit: number }): Promise<void> {
  if (typed.length > LONGEST_NAME || !/^(?:[^/\s]+\/)?[^/\s]+$/.test(typed)) {
    throw new InputError('That is not the name of an Application. Give "name" or "namespace/name".');
  }
  return withInstallation(options, async (opened) => {
    const now = Date.now();
    const overview = await readOverview(opened.table, now);
    const record = findRecord(typed, overview.records);
    const explanation = record
      ? await explainServed(opened, overview, record, options.limit, now)
      : await explainUnserved(opened, overview, typed, options.limit, now);
    if (explanation.problems.length > 0 || explanation.notices.some(isProblem)) process.exitCode = 1;
    if (options.json) printJson(explanation);
    else printExplanation(explanation, now);
  });
}

function findRecord(typed: string, records: AppRecord[]): AppRecord | undefined {
  const found = records.filter(({ app }) => app === typed || app.endsWith(`/${typed}`));
  const names = [...new Set(found.map(({ app }) => app))].sort();
  if (names.length > 1) throw new InputError(`Several Applications have that name. Give one of: ${names.join(', ')}.`);
  // One that was deleted and made again has two records until the sweep ends.
  return found.sort((a, b) => b.seenAt - a.seenAt)[0];
}

async function explainServed(
  { table }: Opened,
  overview: Overview,
  record: AppRecord,
  limit: number,
  now: number,
): Promise<Explanation> {
  const { app: found, unread } = await readFirst([record.app]);
  const app = found?.metadata.uid === record.uid ? found : undefined;
  const finding = found ? `In the cluster, ${record.app} has another UID.` : `The cluster has no ${record.app}.`;
  const notice = unread ?? (app || record.refusal ? undefined : otherCluster(finding));
  const { target } = record;
  const logged = await recentDecisions(table, record.app, limit, now);
  const earlier = logged.filter(({ number, createdAt }) => number !== target.number || createdAt !== target.createdAt);
  const appStatus = overview.appStatus(record, app);
  return {
    ...appStatus,
    answer: answerFor(appStatus, record, now),
    ignore: record.ignore,
    notices: [...overview.notices, ...(notice ? [notice] : [])],
    decisions: [logEntry(record), ...earlier].slice(0, limit),
  };
}

async function explainUnserved(
  opened: Opened,
  overview: Overview,
  typed: string,
  limit: number,
  now: number,
): Promise<Explanation> {
  const settings = { ...DEFAULT_SETTINGS, ...overview.heartbeat?.scope };
  const namespaces = new Set([...settings.namespaces, settings.argocdNamespace]);
  const names = typed.includes('/') ? [typed] : [...namespaces].map((namespace) => `${namespace}/${typed}`);
  const { app, unread } = await readFirst(names);
  const logs = await Promise.all(
    (app ? [appName(app)] : names).map((name) => recentDecisions(opened.table, name, limit, now)),
  );
  const decisions = logs.find((entries) => entries.length > 0) ?? [];
  const name = app ? appName(app) : decisions[0]?.app;
  if (name === undefined) {
    const near = nearNames(
      typed,
      overview.records.map((record) => record.app),
    );
    const cluster = unread
      ? `, and the cluster was not read to say why: ${unread.cause}`
      : ', and the cluster has none.';
    const suggestion = near.length > 0 ? `\nDid you mean ${near.join(', ')}?` : '';
    throw new InputError(`There is no Application "${typed}" in ${opened.name}${cluster}${suggestion}`);
  }
  const gone = {
    code: 'not-served',
    message: unread ? 'it has been deleted, switched off or deselected' : 'it is not in the cluster any more',
    fix: unread ? 'give this command a kubeconfig, and it says which' : 'create it again, or check your kubeconfig',
  };
  const problem = app ? whyUnserved(app, settings) : gone;
  return {
    app: name,
    state: 'not served',
    reason: problem.message,
    answer: [`No push moves it: ${problem.message}.`],
    live: app && { sync: app.status?.sync?.status, health: app.status?.health?.status },
    sources: [],
    problems: [problem],
    notices: [...overview.notices, ...(unread ? [unread] : [])],
    decisions,
  };
}

async function readFirst(names: string[]): Promise<{ app?: Application; unread?: Unread }> {
  let app: Application | undefined;
  const unread = await readCluster(async (cluster) => {
    for (const [namespace = '', name = ''] of names.map((text) => text.split('/'))) {
      app ??= asApplication(await cluster.getApplication(namespace, name));
    }
  });
  return { app, unread };
}
