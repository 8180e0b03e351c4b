import { describe, expect, it } from 'vitest';
import { syncWindowState } from '../../lib/argocd/sync-windows.js';

const app = {
  metadata: { name: 'cart-prod', namespace: 'argocd', uid: 'u' },
  spec: { destination: { server: 'https://eu.example.com/k8s', namespace: 'shop' } },
};
/** A Wednesday. */
const NOON = '2025-01-15T12:00:00Z';
const deny = (fields) => ({ kind: 'deny', schedule: '0 11 * * *', duration: '2h', applications: ['*'], ...fields });
const allow = (fields) => deny({ kind: 'allow', ...fields });
const stateOf = (syncWindows, time = NOON) => syncWindowState({ spec: { syncWindows } }, app, Date.parse(time));
const later = { schedule: '0 22 * * *' };

describe('syncWindowState', () => {
  it.each([undefined, {}, { spec: {} }, { spec: { syncWindows: null } }])('is open for the project %j', (project) => {
    expect(syncWindowState(project, app, 0)).toEqual({ open: true });
  });

  it('is closed by an active deny window, even inside an allow window or with manual syncs allowed', () => {
    expect(stateOf([allow(), deny({ manualSync: true })])).toEqual({
      open: false,
      reason: 'the deny window "0 11 * * *" for 2h (UTC) is active',
    });
    expect(stateOf([deny(later)]).open).toBe(true);
  });

  it('needs one of the allow windows to be active', () => {
    expect(stateOf([allow(later)]).reason).toBe('no allow window is active: "0 22 * * *" for 2h (UTC)');
    expect(stateOf([allow(later), allow()]).open).toBe(true);
  });

  it.each([
    [{ applications: [] }, false],
    [{ applications: ['mail', '*-prod'] }, true],
    [{ applications: ['cart'] }, false],
    [{ applications: ['{mail,cart}-[!x]ro?'] }, true],
    [{ applications: ['[a-d]art-prod'] }, true],
    [{ applications: ['[cart-prod'] }, false],
    [{ applications: [`${'{*,*}'.repeat(200)}x`] }, false],
    [{ applications: ['mail'], clusters: ['https://*'] }, true],
    [{ applications: ['mail'], namespaces: ['shop'] }, true],
    [{ applications: [], namespaces: ['argocd'] }, false],
    [{ applications: ['mail'], namespaces: ['shop'], andOperator: true }, false],
    [{ clusters: ['us'], namespaces: ['shop'], andOperator: true }, false],
    [{ namespaces: ['shop'], andOperator: true }, true],
    [{ applications: [], andOperator: true }, false],
  ])('selects by criteria %#', (fields, applies) => {
    expect(stateOf([deny(fields)]).open).toBe(!applies);
  });

  it.each([
    [{}, '2025-01-15T10:59:59Z', false],
    [{}, '2025-01-15T11:00:01Z', true],
    [{}, '2025-01-15T12:59:59.500Z', true],
    [{}, '2025-01-15T13:00:00Z', false],
    [{ duration: '1h0.5m' }, NOON, true],
    [{ schedule: '0 22 * * MON-tue', duration: '15h' }, NOON, true],
    [{ schedule: '0 11 ? feb *' }, NOON, false],
    [{ schedule: '0 1/5 * * *' }, NOON, true],
    [{ schedule: '0 11 1 * 3' }, NOON, true],
    [{ schedule: '0 11 */2 * 1' }, NOON, true],
    [{ schedule: '0 11 */1 * 1' }, NOON, false],
    [{ schedule: '0 0 30 2 *' }, NOON, true],
    [{ timeZone: 'America/New_York' }, NOON, false],
    [{ timeZone: 'America/New_York' }, '2025-01-15T17:30:00Z', true],
    [{ timeZone: 'America/New_York' }, '2025-07-15T17:30:00Z', false],
    [{ timeZone: 'Asia/Kolkata' }, '2025-01-15T05:45:00Z', true],
    [{ timeZone: 'Mars/Olympus' }, NOON, true],
    [{ schedule: 'CRON_TZ=Asia/Tokyo 0 20 * * *' }, NOON, true],
  ])('%j at %s is active: %j', (fields, time, active) => {
    expect(stateOf([deny(fields)], time).open).toBe(!active);
  });

  it.each([
    [{ schedule: '@daily' }, 'five cron fields'],
    [{ schedule: '0 0 11 * * *' }, 'five cron fields'],
    [{ schedule: '0 11 * * 7' }, 'five cron fields'],
    [{ schedule: '*/0 11 L * *' }, 'five cron fields'],
    [{ schedule: undefined }, 'five cron fields'],
    [{ duration: '1d' }, 'its duration'],
    [{ duration: '9999999999h' }, 'its duration'],
    [{ applications: '*' }, 'spec.syncWindows.1.applications'],
  ])('is closed, with the reason, when a window has %j', (fields, reason) => {
    expect(stateOf([allow(), allow(fields)])).toEqual({ open: false, reason: expect.stringContaining(reason) });
  });

  it("is not held by another Application's broken schedule", () => {
    expect(stateOf([deny({ schedule: 'never', applications: ['mail'] })]).open).toBe(true);
  });
});
