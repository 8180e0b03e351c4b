// The promises of docs/guard.md, judged from what people did, what Git has and what Argo CD applied. No verdict reads
// pathgate's table, its notes or its log, so the product cannot excuse itself.

import type { ModelApp } from './argo.js';
import { revisionsIn, sourcesIn } from './guard.js';
import type { Repository } from './repository.js';

export const PROMISES = {
  unrelated: 'an unrelated commit moves nothing',
  drift: 'a hand edit stays',
  keeps: 'once connected, a change and a rollback keep a hand edit',
  noop: 'once connected, a change that renders nothing new starts no sync',
  waits: 'with on-drift hold, a change waits for drift',
  arrives: 'every relevant change arrives',
  rollback: 'a rollback stands',
  untouched: "no spec, and no person's operation, is touched",
  held: 'nothing is deployed to what is held or paused',
  staged: 'production gets only what the canary ran Healthy',
  halts: 'a rollout halts if, and only if, something went wrong',
  outage: 'an outage stops no deployment',
} as const;

/** The only excuses. Each is a part of a sentence among the exceptions in docs/guard.md, which a test checks. */
export const EXCEPTIONS = {
  editInOutage: 'together with a commit',
  noRecord: '`revisionHistoryLimit: 0`',
  editInPause: 'during a pause that began after the permit',
  erasedNotes: "A person's dry run erases pathgate's notes",
  oldManifests: 'can keep old manifests',
  rendersAsBad: 'renders the same as the bad one',
  erasedFailure: 'the rollback before it stands again',
  badDoesNotRender: 'rollback from a commit that Argo CD cannot render',
} as const;

export type Tally = Record<string, number>;

/** What is true of one Application. */
function newTruth(app: ModelApp) {
  return {
    /** A commit has changed its files, or its owner its sources, since it last had all that it should. */
    isOwed: false,
    isEdited: false,
    /** The files of the last full sync. */
    deployed: app.reads(),
    sources: 'image=',
    /** The files that a rollback left, until the next sync. It `stands` until a commit changes the files. */
    turnedDown: undefined as string | undefined,
    stands: false,
    /** The files at which it stood, also after later commits, until Git has followed it or the next sync. */
    stood: undefined as string | undefined,
    /** The bad commit's own files, where `turnedDown` has those of a later one that rendered the same. */
    badFiles: undefined as string | undefined,
    /** The files that its last successful sync turned down, if that was a rollback. Argo CD's history shows no more. */
    listedAsBad: undefined as string | undefined,
    /** It ran what the head renders when the rollback was asked for. */
    ranHead: false,
    /** Since the last sync, Argo CD has compared other files that render the same. `noted`: at a rest, without selfHeal. */
    otherFiles: undefined as 'new' | 'noted' | undefined,
    isHeld: false,
    hasConsent: false,
    /** The plan of its rollback said that it overwrites drift. */
    wasWarned: false,
    /** It has a hand edit that the running sync has to keep. */
    mustKeep: false,
    /** A pause began while its change was on its way, and it had no drift from before the last rest. */
    wasOnItsWay: false,
    /** It keeps no history, and a person's dry run has replaced Argo CD's only record of its last sync. */
    hasNoRecord: false,
    /** A person's dry run has come after the last sync. `isRemembered`: and before it a rest, with the table kept since. */
    areNotesErased: false,
    isRemembered: false,
    /** pathgate has had no rest, in which it could write, since the last change. */
    isChangeNew: false,
    /** Argo CD has applied or compared an older commit's manifests, since no hard refresh came first. */
    runsOldManifests: false,
    /** Argo CD has seen the hand edit by itself, with no new commit beside it. */
    wasDriftSeenAlone: false,
    /** The hand edit was there when everything was last at rest. */
    isDriftOld: false,
    /** What has happened since the last rest. */
    patches: 0,
    refreshes: 0,
    syncs: 0,
    syncedAfterErasure: false,
  };
}

export function promises(tally: Tally, say: (line: string) => void) {
  const truths = new Map<ModelApp, ReturnType<typeof newTruth>>();
  const of = (app: ModelApp) => truths.get(app) ?? truths.set(app, newTruth(app)).get(app);
  const fleet = {
    isPaused: false,
    mayBeAway: false,
    wasPromoted: false,
    hadTrouble: false,
    isTableNew: false,
    wasApiDown: false,
    canaryRanOld: false,
    vouched: new Set(['v0']),
  };
  /** Nothing is thrown, since the gate may be on the stack and would catch it. */
  const broken: string[] = [];
  const heads = new Set<string>();
  let git: Repository;

  const count = (name: string): void => void Object.assign(tally, { [name]: (tally[name] ?? 0) + 1 });
  function keep(
    promise: keyof typeof PROMISES,
    app: ModelApp,
    holds: unknown,
    excuse?: keyof typeof EXCEPTIONS | false,
  ): void {
    if (holds) count(promise);
    else if (excuse) count(excuse);
    else {
      broken.push(`broken for ${app.name}: ${PROMISES[promise]}`);
      say(broken.at(-1));
    }
  }
  const baseIn = (manifests: string): string => /base=(\w+)/.exec(manifests)?.[1];
  const isStopped = (app: ModelApp): boolean => of(app).isHeld || fleet.isPaused;
  const isFaulty = (app: ModelApp): boolean => /bad|broken/.test(app.wanted());
  /** With Argo CD's API, files count as the same if they render the same. */
  const asSeen = (app: ModelApp, files: string): string => (app.isConnected ? files.replace(/\/\d+/g, '') : files);
  const keepsEdits = (app: ModelApp): boolean => app.isConnected && !app.selfHeal && !app.waitsForDrift;
  /** After a rollback to other sources, or a commit that does not render, the API cannot show what is deployed. */
  const cannotRender = (app: ModelApp): boolean =>
    of(app).sources === app.wanted().split(' ').at(-1) ? of(app).deployed.includes('broken') : !of(app).isEdited;
  function isTurnedDown(app: ModelApp): boolean {
    const { turnedDown, badFiles, deployed, isEdited } = of(app);
    // Git has followed the rollback, and the spec has not.
    const hasOldSources = turnedDown && deployed === app.reads() && app.live.manifests !== app.wanted();
    const isBad = [turnedDown, badFiles].some((files) => files && asSeen(app, files) === asSeen(app, app.reads()));
    return (isBad || Boolean(hasOldSources)) && !isEdited;
  }
  const waitsForDrift = (app: ModelApp): boolean =>
    (app.waitsForDrift || (keepsEdits(app) && cannotRender(app))) && (app.live.drift || app.live.hasFailed);

  /** Why it need not run what Git has. Each reason has a promise of its own. */
  function whyBehind(app: ModelApp, apps: ModelApp[]): unknown {
    const [canary, production] = apps;
    // A failure in any stage halts the rollout for all its members.
    if (app.stage === 'canary' && (isFaulty(production) || isTurnedDown(production))) return true;
    const isBehindCanary = app.stage === 'production' && (whyBehind(canary, apps) || canary.wanted().includes('sick'));
    return isStopped(app) || isFaulty(app) || isTurnedDown(app) || waitsForDrift(app) || isBehindCanary;
  }

  /** The canary is Degraded by a change that production has yet to get. */
  function mustHalt([canary, production]: ModelApp[]): boolean {
    const base = baseIn(canary.live.manifests);
    const isSick = canary.live.manifests === canary.wanted() && base.includes('sick');
    // A newer commit has taken over, and may be the fix.
    const awaitsNewer = waitsForDrift(canary) && of(canary).deployed !== canary.reads();
    return (
      isSick && !isStopped(canary) && !awaitsNewer && !fleet.wasPromoted && baseIn(production.live.manifests) !== base
    );
  }

  return {
    ...{ of, fleet, broken },
    use(repository: Repository): void {
      git = repository;
    },

    autoSync(app: ModelApp, revisions: string[], isKeeping = false): void {
      const truth = of(app);
      if (app.live.manifests === '') return;
      truth.syncs++;
      truth.mustKeep = isKeeping && app.live.drift;
      say(`${isKeeping ? 'keeping sync' : 'auto-sync'} of ${app.name} to ${revisions[0].slice(0, 7)}`);
      const reads = app.reads(revisions[0]);
      const heals = app.selfHeal && reads === truth.deployed && !truth.isEdited;
      const isForgotten = truth.areNotesErased && !truth.isRemembered;
      truth.syncedAfterErasure ||= isForgotten;
      if (isStopped(app)) keep('held', app, app.selfHeal && !truth.isEdited && (heals || app.rendersAsLive(revisions)));
      const isInformed = app.isConnected && !truth.isEdited && !(truth.hasConsent && fleet.wasApiDown);
      if (isInformed && truth.stood && asSeen(app, reads) === asSeen(app, truth.stood))
        keep('rollback', app, false, isForgotten && 'erasedNotes');
      if (truth.stands && !truth.isEdited)
        keep(
          'rollback',
          app,
          reads !== truth.turnedDown,
          isForgotten ? 'erasedNotes' : truth.otherFiles === 'new' && !isInformed && 'rendersAsBad',
        );
      if (app.live.drift && !app.selfHeal) {
        const isLateInOutage = fleet.mayBeAway && !truth.wasDriftSeenAlone && 'editInOutage';
        keep('drift', app, truth.isOwed, isLateInOutage || (isForgotten && 'erasedNotes'));
        const excuse = isLateInOutage || (truth.wasOnItsWay && 'editInPause');
        if (keepsEdits(app) && truth.isDriftOld && !truth.isEdited) {
          const isAgreed = truth.hasConsent && (fleet.wasApiDown || truth.hasNoRecord || cannotRender(app));
          keep('keeps', app, isKeeping || isAgreed, excuse);
          if (isKeeping && !app.live.hasFailed)
            keep('noop', app, !app.rendersAsLive(revisions), isForgotten && 'erasedNotes');
        }
        if (app.waitsForDrift && truth.isDriftOld)
          keep('waits', app, truth.hasConsent || truth.isEdited || app.live.hasFailed, excuse);
      }
      const base = git.files(revisions[0]).base.value;
      if (app.stage === 'production' && base !== baseIn(app.live.manifests))
        keep('staged', app, fleet.vouched.has(base) || fleet.wasPromoted, fleet.canaryRanOld && 'oldManifests');
    },

    applied(app: ModelApp, revisions: string[], { initiatedBy, sync }, isOld: boolean): void {
      const truth = of(app);
      say(`${app.name} ${app.live.hasFailed ? 'fails to sync, and still ' : ''}runs ${app.live.manifests}`);
      const isRollback = initiatedBy.username?.includes('rollback');
      const rollsBackEdit = isRollback && keepsEdits(app) && truth.isDriftOld && !truth.wasWarned;
      if ((truth.mustKeep && truth.isDriftOld) || rollsBackEdit) keep('keeps', app, app.live.drift);
      const goesForwardAgain = truth.turnedDown === app.reads(revisions[0]);
      truth.turnedDown = isRollback ? (truth.turnedDown ?? truth.deployed) : undefined;
      if (truth.turnedDown === app.reads(revisions[0]) && app.live.manifests === app.wanted())
        truth.turnedDown = undefined;
      if (!isRollback) truth.otherFiles = undefined;
      else if (truth.areNotesErased) truth.otherFiles &&= 'new';
      truth.stands = isRollback && !goesForwardAgain && truth.turnedDown === app.reads();
      truth.badFiles = truth.turnedDown;
      if (!app.live.hasFailed) truth.listedAsBad = truth.turnedDown;
      truth.stood = truth.stands ? truth.turnedDown : undefined;
      // A later commit that rendered the same may be turned down too, or count as the next relevant change.
      if (isRollback && truth.turnedDown && truth.ranHead) truth.turnedDown = app.reads();
      Object.assign(truth, {
        deployed: app.reads(revisions[0]),
        sources: `image=${sourcesIn(app.object.status.operationState.syncResult)[0].kustomize?.images[0] ?? ''}`,
        mustKeep: false,
        hasNoRecord: false,
        areNotesErased: false,
        isRemembered: false,
        wasOnItsWay: false,
      });
      truth.runsOldManifests =
        isOld &&
        (truth.runsOldManifests || truth.isChangeNew) &&
        Boolean(app.selfHeal || initiatedBy.username || truth.isEdited || fleet.mayBeAway);
      fleet.canaryRanOld ||= app.stage === 'canary' && truth.runsOldManifests;
      truth.isEdited &&= !isRollback && !app.live.manifests.endsWith(app.wanted().split(' ').at(-1));
      truth.isOwed =
        truth.isEdited ||
        truth.deployed !== app.reads() ||
        (!app.live.hasFailed && app.live.manifests !== app.wanted());
      if (!app.live.drift) Object.assign(truth, { wasDriftSeenAlone: false, isDriftOld: false });
      if (app.stage && (isRollback || app.live.hasFailed || app.live.manifests.includes('sick')))
        fleet.hadTrouble = true;
      if (app.stage === 'production' && (initiatedBy.username || sync.resources))
        fleet.vouched.add(git.files(revisions[0]).base.value);
    },

    compared(app: ModelApp, before, revisions: string[]): void {
      if (!of(app).turnedDown && app.reads(revisions[0]) !== of(app).deployed && app.rendersAsLive(revisions))
        of(app).otherFiles = 'new';
      if (app.live.drift && before?.status === 'Synced' && revisionsIn(before).join() === revisions.join())
        of(app).wasDriftSeenAlone = true;
    },

    healthy(app: ModelApp): void {
      say(`${app.name} is Healthy`);
      if (app.stage === 'canary') fleet.vouched.add(baseIn(app.live.manifests));
    },

    patched(app: ModelApp, before): void {
      of(app).patches++;
      if (app.object.metadata.annotations !== before.metadata.annotations) of(app).refreshes++;
      const { spec, operation, status } = app.object;
      const notes = (operation ?? status.operationState?.operation)?.info?.map(
        ({ name, value }) => `${name.slice(9)}=${value.slice(0, 7)}`,
      );
      say(`pathgate patches ${app.name}: ${notes?.filter((note) => note !== 'notes=1')}`);
      const isPersons = before.operation && !before.operation.initiatedBy.automated;
      const leavesOperation =
        operation === before.operation && status.operationState?.phase === before.status.operationState?.phase;
      const own = ({ ignoreDifferences: _, ...rest }) => JSON.stringify(rest);
      keep('untouched', app, own(spec) === own(before.spec) && (!isPersons || leavesOperation));
    },

    /** `before` is what each read before the push. */
    pushed(apps: ModelApp[], before: string[]): void {
      // A force-push can go back to a commit that never had a hard refresh.
      if (heads.has(git.head())) for (const app of apps) of(app).isChangeNew = true;
      heads.add(git.head());
      for (const app of apps.filter((one, at) => one.reads() !== before[at])) {
        Object.assign(of(app), { isOwed: true, stands: false, isChangeNew: true });
        if (app.live.manifests === app.wanted()) of(app).stood = undefined;
        if (app.stage && isFaulty(app)) fleet.hadTrouble = true;
      }
    },

    /** Those that should run what Git has, and do not yet. */
    late: (apps: ModelApp[]): ModelApp[] =>
      apps.filter((app) => !whyBehind(app, apps) && app.live.manifests !== app.wanted()),

    /** pathgate and Argo CD have had time for everything. */
    atRest(apps: ModelApp[], halt: string | undefined): void {
      for (const app of apps) {
        const truth = of(app);
        const isFree = !whyBehind(app, apps);
        const isBehind = app.live.manifests !== app.wanted();
        if (!app.object.operation && app.object.spec.ignoreDifferences) keep('untouched', app, false);
        if (isFree && app.live.drift && keepsEdits(app) && truth.isOwed && truth.syncs === 0) count('noop');
        if (isFree) keep('arrives', app, !isBehind);
        // Nothing has broken these since the last rest, although Argo CD has polled and had a reason to sync.
        if (app.live.drift && !app.selfHeal) count(truth.isOwed && app.waitsForDrift ? 'waits' : 'drift');
        if (isBehind && isStopped(app)) count('held');
        if (isBehind && truth.stands && !isStopped(app)) count('rollback');
        if (isFree && !halt)
          Object.assign(truth, {
            isOwed: false,
            isEdited: false,
            hasConsent: false,
            otherFiles: truth.otherFiles && (app.selfHeal ? 'new' : 'noted'),
            deployed: app.reads(),
          });
        truth.isRemembered ||= !truth.areNotesErased;
        truth.runsOldManifests &&= isBehind;
        truth.isChangeNew &&= fleet.isPaused;
        Object.assign(truth, {
          patches: 0,
          refreshes: 0,
          syncs: 0,
          syncedAfterErasure: false,
          isDriftOld: app.live.drift,
        });
      }
      Object.assign(fleet, { mayBeAway: false, isTableNew: false, wasApiDown: false });
    },

    mustHalt,
    excuse: (exception: keyof typeof EXCEPTIONS): void => count(exception),

    halted(apps: ModelApp[], halt: string | undefined): void {
      if (mustHalt(apps)) keep('halts', apps[0], halt);
      else if (halt) keep('halts', apps[0], fleet.hadTrouble);
    },

    /** After a commit that changed nobody's files. `wereAtRest` had nothing owed to them before it. */
    afterUnrelated(wereAtRest: ModelApp[]): void {
      for (const app of wereAtRest)
        keep(
          'unrelated',
          app,
          of(app).refreshes + of(app).syncs === 0,
          of(app).syncedAfterErasure ? 'erasedNotes' : of(app).hasNoRecord && of(app).syncs === 0 && 'noRecord',
        );
    },

    /** Argo CD has polled, after ten sweeps were missed. `wereClean` were Synced when the outage began. */
    inOutage(wereClean: ModelApp[]): void {
      for (const app of wereClean) keep('outage', app, app.live.manifests === app.wanted());
    },

    isAtRest: (app: ModelApp): boolean => !of(app).isOwed && !of(app).isEdited,
    isFree: (app: ModelApp, apps: ModelApp[]): boolean => !whyBehind(app, apps),
  };
}

export type Promises = ReturnType<typeof promises>;
