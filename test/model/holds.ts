import type { ModelApp } from './argo.js';
import type { World } from './world.js';

// What people have asked of pathgate with holds and `on-drift`, as the checker knows it from their commands alone.

/** For so long an `unhold` lets a change overwrite drift. */
const CONSENT_MS = 60 * 60 * 1000;
/** For so long pathgate goes by what it last saw of drift. */
const FRESH_MS = 2 * 60 * 1000;

export function watchHolds({ clock }: World) {
  const heldUntil = new Map<ModelApp, number>();
  const consentUntil = new Map<ModelApp, number>();
  /** Since when Argo CD has shown its drift. */
  const shownSince = new Map<ModelApp, number>();

  return {
    isHeld: (app: ModelApp): boolean => clock.now() < (heldUntil.get(app) ?? 0),
    held(app: ModelApp, until = Number.POSITIVE_INFINITY): void {
      heldUntil.set(app, until);
      consentUntil.delete(app);
    },
    unheld(app: ModelApp): void {
      heldUntil.delete(app);
      consentUntil.set(app, clock.now() + CONSENT_MS);
    },
    /** `isIdle`: no change was on its way, so pathgate cannot have looked for drift before this. */
    drifted(app: ModelApp, isIdle: boolean): void {
      if (isIdle) consentUntil.delete(app);
      shownSince.set(app, clock.now() - (isIdle ? FRESH_MS : 0));
    },
    /** Whether a sync that pathgate starts now would overwrite drift that it had to wait for. */
    mustWaitForDrift: (app: ModelApp): boolean =>
      app.holdsOnDrift &&
      app.live.drift &&
      clock.now() - (shownSince.get(app) ?? clock.now()) >= FRESH_MS &&
      clock.now() >= (consentUntil.get(app) ?? 0),
  };
}
