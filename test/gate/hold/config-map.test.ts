import { describe, expect, it } from 'vitest';
import { readHolds } from '../../../lib/gate/hold/holds.js';
import { holdMap, NOW } from './support.js';

const APPS = ['argocd/cart', 'team/cart', 'argocd/mail', 'argocd/shop'];
const read = (...configMaps) => readHolds(configMaps, NOW);
const heldBy = (...configMaps) => APPS.filter((app) => read(...configMaps).on(app));

describe('a hold that a person wrote', () => {
  it.each([
    'argocd/cart argocd/mail',
    'argocd/cart,argocd/mail,',
    '\ufeffargocd/cart\r\n\r\nargocd/mail\r\n',
    '# incident 42\n- argocd/cart # first\n- "argocd/mail"',
    '["argocd/cart", "Argocd/Mail"]',
  ])('names its Applications as %j', (applications) => {
    const configMap = holdMap({ applications });
    expect([heldBy(configMap), read(configMap).on(APPS[0]).fault]).toEqual([['argocd/cart', 'argocd/mail'], undefined]);
  });

  it('holds a bare name in every namespace, since its creation', () => {
    const configMap = holdMap({ applications: 'cart' });
    expect([heldBy(configMap), read(configMap).on('team/cart').since]).toEqual([APPS.slice(0, 2), NOW - 3_600_000]);
  });

  it.each([
    ['2030-01-01T12:00:01Z', 1],
    ['2030-01-01T12:00:00Z', 0],
    ['2030-01-01T13:00:00+02:00\n', 0],
  ])('lasts until %j', (until, count) => {
    expect(heldBy(holdMap({ applications: 'mail', until }))).toHaveLength(count);
  });

  it.each([
    [{ until: '2020-01-01 12:00' }, /"until" is "2020-01-01 12:00", and not a time/],
    [{ untill: '2020-01-01T12:00:00Z' }, /"untill" is none of the keys/],
    [{ version: '2', until: '2020-01-01T12:00:00Z' }, /its version is "2"/],
  ])('holds whom it names, with no end, if it has %j', (data, fault) => {
    const configMap = holdMap({ applications: 'mail', ...data });
    expect([heldBy(configMap), read(configMap).on('argocd/mail').fault]).toEqual([
      ['argocd/mail'],
      expect.stringMatching(fault),
    ]);
  });

  it.each([undefined, { applications: ' ' }, { application: 'mail' }, { applications: '{{ name }}' }])(
    'holds everything if it has only %j, unless its own name says whom',
    (data) => {
      expect([heldBy(holdMap(data)), read(holdMap(data)).on(APPS[0]).fault]).toEqual([
        APPS,
        expect.stringContaining('all'),
      ]);
      expect(heldBy(holdMap(data, 'pathgate-hold.argocd.mail'))).toEqual(['argocd/mail']);
    },
  );

  it('holds with any label but false and consent, and with a consent that cannot be read', () => {
    const count = (label: string, data = {}) => heldBy(holdMap({ applications: 'mail', ...data }, 'x', label)).length;
    expect([count('yes'), count(''), count('false'), count('consent'), count('consent', { until: '?' })]).toEqual([
      1, 1, 0, 0, 1,
    ]);
  });

  it('gives way to one that lasts longer', () => {
    const brief = holdMap({ applications: 'mail', until: '2030-01-01T13:00:00Z' }, 'brief');
    expect(read(brief, holdMap({ applications: 'argocd/mail' }, 'endless')).on('argocd/mail').configMap).toBe(
      'endless',
    );
  });
});

it("a consent is dated by the cluster where the person's clock is ahead", () => {
  const consent = holdMap({ applications: 'mail', since: '2030-01-01T11:30:00Z' }, 'x', 'consent');
  expect(read(consent).consentAt('argocd/mail')).toBe(NOW - 3_599_000);
});
