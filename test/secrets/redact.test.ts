import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { redacted } from '../../lib/common/redact.js';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { kubeConfigFromText } from '../../lib/hosts/kubernetes/config.js';
import { scriptedServer } from '../hosts/support.js';
import { leaksIn, MARKER } from './places.js';
import { RECORDED } from './recorded.js';

describe('the redaction', () => {
  it.for(RECORDED)(
    'leaves the cause and no secret in what Argo CD says of $name',
    ({ message, source, set, cause }) => {
      const text = redacted(message, source ?? set);
      expect(leaksIn(message)).not.toEqual([]);
      expect(leaksIn(text)).toEqual([]);
      expect(text).toMatch(cause);
      // What is stored passes it again when it is read.
      expect(redacted(text)).toBe(text);
    },
  );

  it.for([
    "unable to resolve 'release-2027' to a commit SHA",
    'clusters/prod-us-east-1/app2027: app path does not exist',
    'Deployment.apps "cluster01" is invalid: [spec.replicas: Invalid value: -1: must be greater than or equal to 0, spec.selector: Required value]',
    'no matches for kind "Widget" in version "example.com/v1alpha1"',
    'namespaces "shop" not found',
    'User "system:serviceaccount:argocd:pathgate" cannot patch resource "applications" in API group "argoproj.io" in the namespace "argocd"',
    "Error: execution error at (shop/templates/ingress.yaml:12:3): the host isn't set",
  ])('leaves names and sentences as they are: %s', (message) => {
    const values = 'host: true\nnote: an error means that no ingress was found\nreplicas: 0';
    expect(redacted(message, { helm: { values } })).toBe(message);
  });

  it.for([
    'hunter2',
    'P@ssw0rd-2027',
    'ghp_16C7e42F292c6912E7710c838347Ae178B4a',
    'eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0',
  ])('hides %s by its looks, where a chart prints it from a file', (secret) => {
    expect(redacted(`execution error at (a.yaml:1:3): ${secret} is too weak`)).toMatch(/3\): [P@*.]+ is too weak$/);
  });

  const awkward = fc.constantFrom(...' ,"\'`\\\n{}[]=:/@?#&é', '` failed ', ': ', '--set ', MARKER);
  const secrets = fc.array(awkward, { maxLength: 8 }).map((parts) => `${MARKER}${parts.join('')} ${MARKER}`);
  const forAll = (messageOf: (secret: string) => string, given = (_: string): unknown => undefined) =>
    fc.assert(
      fc.property(secrets, (secret) => leaksIn(redacted(messageOf(secret), given(secret))).length === 0),
      { seed: 1, numRuns: 500 },
    );

  it("hides any argument of a command, also in an earlier release's message that was cut short", () => {
    forAll((secret) => `failed: \`helm template . --set a=${secret} --include-crds\` failed exit status 1: no`);
    forAll((secret) => `failed: \`helm template . --set a=${secret.replaceAll('`', '')}…`);
  });

  it('hides any value that the API server quotes', () => {
    forAll((secret) => `Secret "a" is invalid: data: Invalid value: ${JSON.stringify(secret)}: no`);
    forAll((secret) => `Job "a" is invalid: spec: Invalid value: ${JSON.stringify({ a: [secret], b: secret })}: no`);
  });

  it("hides any of the Application's own values, as it is and as a template escapes it", () => {
    forAll(
      (secret) => `no good: ${secret} and ${JSON.stringify(secret)} and ${Buffer.from(secret).toString('base64')}`,
      (value) => ({ helm: { parameters: [{ name: 'a', value }] } }),
    );
  });

  it('cuts a huge message to length', () => {
    for (const piece of ['`a ', ' "', 'a://', '{', ' [', 'a:', 'x']) {
      const huge = piece.repeat(100_000);
      expect(redacted(`${huge}\` failed ${huge}`, { values: huge }).length).toBeLessThan(602);
    }
  });
});

describe("the cluster's client", () => {
  const config = (server: string, user = {}) =>
    kubeConfigFromText(
      JSON.stringify({
        'current-context': 'it',
        contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
        clusters: [{ name: 'it', cluster: { server } }],
        users: [{ name: 'it', user }],
      }),
    );
  const patchWith = (...given) => kubernetesCluster(config(...given)).patchApplication('argocd', 'cart', '7', {});

  it('keeps the patch that the API server quotes out of its refusal', async () => {
    const { message, cause } = RECORDED.find(({ name }) => name === 'secret-by-patch-0');
    const refusal = await patchWith((await scriptedServer(() => [422, { message }])).url).catch(String);
    expect(refusal).toMatch(cause);
    expect(leaksIn(refusal)).toEqual([]);
  });

  it('does not quote the bare token that an exec plugin prints', async () => {
    const { url } = await scriptedServer(() => [200, {}]);
    const refusal = await patchWith(url, { exec: { command: 'echo', args: [MARKER] } }).catch(String);
    expect(refusal).toContain('is not valid JSON');
    expect(leaksIn(refusal)).toEqual([]);
  });

  it('does not quote a kubeconfig that it cannot read', () => {
    expect(() => kubeConfigFromText(`token: *${MARKER}`)).toThrow('unidentified alias *** (1:');
  });
});
