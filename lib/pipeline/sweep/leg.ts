import { messageOf } from '../../core/errors.js';
import { type Bookmark, markOf, mayGoOn, newBookmark } from '../../core/installation/bookmark.js';
import { applyMessageFor, type Chain, type Message } from '../../core/messages.js';
import type { AppRecord } from '../../core/record/schema.js';
import { addGauges, gaugesOf } from '../../core/status/gauges.js';
import { clipped } from '../../core/util/clipped.js';
import type { Cursor, CursorOf } from '../../core/watch/cursor.js';
import { asIndexed, reconcileMessage } from '../../gate/cache.js';
import type { Guarded } from '../../gate/sweep.js';
import { isOutOfTime, type SweepContext } from '../context.js';
import { listHolds } from '../holds.js';
import { type Stored, valuesOf } from '../store/collection.js';
import { BOOKMARK_ID, cursorId, cursorsIn, HEARTBEAT_ID } from '../store/store.js';
import { type GateOptions, gatePass } from './gate-pass.js';
import type { IndexNews } from './indexes.js';
import { openRollouts } from './rollouts.js';
import { newPass, type Pass, type Sighting } from './take-in.js';
import type { Tolerate } from './tolerate.js';

/** The heartbeat is one item, and a person needs only the first few. */
export const GAPS_KEPT = 20;

/** What one invocation does of a sweep. Of each record it keeps a mark and its share of the totals, and no more. */
export class Leg {
  readonly pass: Pass;
  /** The rollouts that a change is passing through. */
  readonly staging = new Set<string>();
  /** Those that have guarded members which they have not met. */
  readonly joined = new Set<string>();
  readonly #marks: Set<string>;
  readonly #followed: Set<string>;
  readonly #repositories: Set<string>;
  readonly #cursorOf: CursorOf;
  #hasProgressed = false;

  private constructor(
    readonly start: LegStart,
    readonly bookmark: Bookmark,
    private readonly stored: Stored<Bookmark>,
    readonly cursors: Stored<Cursor>[],
    holds: Pass['holds'],
  ) {
    this.#marks = new Set(bookmark.marks);
    this.#repositories = new Set(bookmark.repositories);
    this.#followed = new Set(bookmark.followed);
    this.#cursorOf = cursorsIn(cursors);
    const rollouts = bookmark.rollouts ?? [];
    const gate = gatePass(start.context, { ...start.gate, rollouts, cursorOf: this.#cursorOf });
    this.pass = newPass(start.context, rollouts, holds, gate);
  }

  /** Takes up the sweep that was left unfinished, or begins one. */
  static async open(start: LegStart): Promise<Leg> {
    const { context, tolerate } = start;
    const { store, settings, clock } = context;
    const stored = await store.bookmarks.get(BOOKMARK_ID);
    const last = stored.value && (await store.heartbeat.get(HEARTBEAT_ID)).value;
    const begin = async (): Promise<Bookmark> => newBookmark(settings, await openRollouts(context), clock.now());
    const withoutRollouts = (error: unknown): Bookmark => {
      tolerate(error);
      return { ...newBookmark(settings, undefined, clock.now()), failure: clipped(messageOf(error)) };
    };
    const bookmark =
      stored.value && mayGoOn(stored.value, settings, last, clock.now())
        ? structuredClone(stored.value)
        : await begin().catch(withoutRollouts);
    const holds = await listHolds(context).catch(tolerate);
    return new Leg(start, bookmark, stored, (await store.cursors.all().catch(tolerate)) ?? [], holds);
  }

  /** As `tolerate`, for an error that no later leg of this sweep makes up for. */
  readonly spoil: Tolerate = (error) => {
    this.bookmark.failure ??= clipped(messageOf(error));
    return this.start.tolerate(error);
  };

  /** Never before it has got somewhere, so that the sweep ends however short its legs are. */
  get mustStop(): boolean {
    return this.#hasProgressed && isOutOfTime(this.start.context);
  }

  progress(): void {
    this.#hasProgressed = true;
  }

  has(uid: string): boolean {
    return this.#marks.has(markOf(this.bookmark, uid));
  }

  follows(cursor: string): boolean {
    return this.#followed.has(cursor);
  }

  /** Accounts for records that stay, and has apply look at those that are unfinished. */
  async count(sightings: Sighting[]): Promise<void> {
    const { context, chain, news, tolerate } = this.start;
    const { bookmark } = this;
    const stored = sightings.map((sighting) => sighting.stored).filter(({ version }) => version > 0);
    const records = valuesOf(stored);
    for (const { stored: item } of sightings) this.#marks.add(markOf(bookmark, item.id));
    for (const record of records) this.#note(record);
    news.add(records);
    const guarded = sightings.flatMap((sighting) => sighting.guarded ?? []);
    for (const one of guarded) this.#noteGuarded(one);
    news.add(guarded.map(({ cache }) => asIndexed(cache)));

    const gaps = sightings.flatMap(({ gap }) => gap ?? []);
    bookmark.gaps = [...bookmark.gaps, ...gaps].slice(0, GAPS_KEPT);
    const blockers = new Map(sightings.map(({ stored: { id }, blocker }) => [id, blocker]));
    const unreadable = stored.length - records.length;
    const gauges = gaugesOf(records, unreadable, this.#cursorOf, ({ uid }) => blockers.get(uid), context.clock.now());
    bookmark.gauges = addGauges(addGauges(bookmark.gauges, gauges), { ApplicationsUnserved: gaps.length });

    const looks = valuesOf(sightings.filter(({ unfinished }) => unfinished).map((sighting) => sighting.stored));
    const messages = looks.map((record): Message => ({ ...applyMessageFor(record, chain), swept: true }));
    const reconciles = guarded.flatMap(({ cache, needsReconcile }): Message[] =>
      needsReconcile ? [{ ...reconcileMessage(cache, chain), swept: true }] : [],
    );
    await context.outbox.send([...messages, ...reconciles]).catch(tolerate);
  }

  #noteGuarded({ cache, repositories, gauges, joins }: Guarded): void {
    const { bookmark } = this;
    for (const source of cache.sources) if (source) this.#followed.add(cursorId(source));
    for (const repository of repositories) this.#repositories.add(repository);
    bookmark.probe = cache.app;
    bookmark.gauges = addGauges(bookmark.gauges, gauges);
    if (joins) this.joined.add(joins);
  }

  get repositories(): string[] {
    return [...this.#repositories];
  }

  #note({ uid, sources, rollouts, target }: AppRecord): void {
    for (const source of sources) if (source) this.#followed.add(cursorId(source));
    for (const { rollout } of rollouts) {
      this.bookmark.rollouts?.find(({ name }) => name === rollout)?.members.push(uid);
      if (target.staging && !target.staging.retired) this.staging.add(rollout);
    }
  }

  /** If another leg has stored its own meanwhile, that one counts. */
  async leaveBookmark(): Promise<void> {
    const { store, clock } = this.start.context;
    const found = { marks: [...this.#marks], followed: [...this.#followed], repositories: this.repositories };
    await store.bookmarks.replace(this.stored, { ...this.bookmark, ...found, stoppedAt: clock.now() });
  }

  async dropBookmark(): Promise<void> {
    if (this.stored.version > 0) await this.start.context.store.bookmarks.remove(this.stored);
  }
}

export interface LegStart {
  context: SweepContext;
  chain: Chain;
  news: IndexNews;
  gate: Omit<GateOptions, 'rollouts' | 'cursorOf'>;
  tolerate: Tolerate;
}
