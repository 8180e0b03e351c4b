// The guard's policy in TypeScript. test/cluster/policy.ts holds it against the real one on a real API server.

const LEAD = 'pathgate, a gate in front of Argo CD, did not permit this auto-sync: ';
const CLEAN = 'It had no manual change at';
const EDITED = 'It was changed by hand after it matched';
const FINDING = new RegExp(`(${EDITED}|${CLEAN}) ([^ ]+)[.]$`);

export const sourcesIn = (holder) => holder?.sources ?? [holder?.source ?? {}];
export const revisionsIn = (holder): string[] => holder?.revisions ?? [holder?.revision ?? ''];

const selects = (requirements, labels = {}) =>
  requirements.every(
    ({ key, values, negated }) => (key in labels && (!values || values.includes(labels[key]))) !== negated,
  );

/** A permit marks the field `ref`, so that is no edit. */
const asText = (sources) =>
  sources
    .map(({ repoURL, path, targetRevision, kustomize }) => [repoURL, path, targetRevision, kustomize?.images])
    .join();

/** `rule` names the line of the policy that decided. `refusal` is absent if the auto-sync may go. */
export function admit(app, operation, spec, now: number): { rule: string; refusal?: string } {
  const { annotations = {}, labels, name, namespace } = app.metadata;
  const { status = {} } = app;
  const { drySource, syncSource } = app.spec.sourceHydrator ?? {};
  const sources = syncSource
    ? [
        {
          repoURL: syncSource.repoURL ?? drySource.repoURL,
          path: syncSource.path,
          targetRevision: syncSource.targetBranch,
        },
      ]
    : sourcesIn(app.spec);
  const revisions = revisionsIn(operation.sync).join();
  const mode = annotations['pathgate/mode'];
  const isServed =
    spec.namespaces?.includes(namespace) &&
    (mode ? !['refresh', 'off'].includes(mode) : spec.defaultMode === 'guard') &&
    spec.repositories?.includes(sources[0].repoURL);

  const { operation: last = {}, syncResult: result, finishedAt = '' } = status.operationState ?? {};
  const note = (key: string) => last.info?.find((one) => one.name === `pathgate/${key}`)?.value;
  const history = status.history ?? [];
  const isWhole = !last.sync?.dryRun && (!last.sync?.resources || !last.initiatedBy?.username);
  const resultCounts = Boolean(result && (note('settled') || note('drift-check') || isWhole));
  const isKnown = resultCounts || history.length > 0;
  const deployed = resultCounts || history.length === 0 ? result : history.at(-1);
  const deployedRevisions = note('settled') ?? revisionsIn(deployed).join();
  const isFirstSync = !isKnown && (app.spec.revisionHistoryLimit !== 0 || !result);
  const isRolledBack =
    note('rolled-back-from') || (!resultCounts && deployed?.initiatedBy?.username?.endsWith(' (pathgate rollback)'));
  const isSameRevision = isKnown && revisions === deployedRevisions;
  const isEdited = asText(sources) !== asText(sourcesIn(deployed));
  const selfHeals = app.spec.syncPolicy.automated?.selfHeal === true;

  const compared = revisionsIn(status.sync).join();
  const wasSynced =
    status.sync?.status === 'Synced' &&
    !status.sync.comparedTo?.ignoreDifferences &&
    (compared === deployedRevisions || (status.reconciledAt ?? '') > (deployed?.deployedAt ?? finishedAt));
  const isHard = annotations['argocd.argoproj.io/refresh'] === 'hard';
  const earlier = (status.conditions ?? [])
    .flatMap(({ message }) => (message.includes(LEAD) && FINDING.exec(message)?.[0]) || [])
    .filter((one) => one !== note('drift-check'));
  const edited = `${EDITED} ${compared}.`;
  const showsDrift =
    status.sync?.status === 'OutOfSync' &&
    isKnown &&
    compared === deployedRevisions &&
    (status.reconciledAt ?? '') >= finishedAt;
  const whenSynced =
    compared !== revisions
      ? `${CLEAN} ${compared}.`
      : isHard && annotations['argocd.argoproj.io/manifest-generate-paths']
        ? ''
        : edited;
  const finding = wasSynced ? whenSynced : (earlier[0] ?? (showsDrift ? edited : ''));
  const isSpent = compared === revisions && (wasSynced ? !isHard : earlier.includes(edited));

  const isPast = (time: string): boolean => now > Date.parse(time);
  const isHeld = spec.holds?.some(
    ({ applications, until }) =>
      (!applications || applications.some((one) => one === name || one === `${namespace}/${name}`)) &&
      !(until && isPast(until)),
  );
  const isInRollout = spec.rollouts?.some(({ selector }) => selects(selector, labels));
  const waitsForDrift = (annotations['pathgate/on-drift'] ?? spec.defaultOnDrift) === 'hold';
  const hasNoDrift = finding.startsWith(CLEAN) && (wasSynced || !waitsForDrift);

  const rules: [rule: string, applies: unknown, allows: unknown][] = [
    ['probe', operation.info?.some((one) => one.name === 'pathgate/probe'), false],
    ['unserved', !isServed, true],
    ['held', isHeld || spec.pause?.paused, selfHeals && isSameRevision && !isEdited],
    ['permitted', note('permit') === revisions && !isSpent, true],
    ['keeps edits', operation.info?.some((one) => one.name === 'pathgate/keep'), true],
    ['first sync', isFirstSync, true],
    ['rolled back', isRolledBack, false],
    ['staged', isInRollout, isSameRevision && (selfHeals || isEdited)],
    ['self-heal or edit', selfHeals || isEdited, true],
    ['away', !spec.aliveUntil || isPast(spec.aliveUntil), hasNoDrift],
    ['no permit', true, false],
  ];
  const [rule, , allows] = rules.find(([, applies]) => applies);
  if (allows) return { rule };
  const reasons: [applies: unknown, text: string][] = [
    [!isServed, 'it does not serve this Application.'],
    [isHeld, 'this Application is held.'],
    [
      true,
      "it permits one only for a commit that changes this Application's files, so that other commits keep hand edits.",
    ],
  ];
  return { rule, refusal: `${LEAD}${reasons.find(([applies]) => applies)[1]}${finding && ` ${finding}`}` };
}

/** The last sentence of a refusal, which is the policy's memory. */
export const findingIn = (refusal: string | undefined): string | undefined => FINDING.exec(refusal ?? '')?.[0];
