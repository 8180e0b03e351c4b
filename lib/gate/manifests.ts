import { installationLabels } from '../core/installation/rbac.js';
import { OWN_GROUP, OWN_KINDS, OWN_VERSION, type OwnKind } from '../core/kubernetes/own-kinds.js';
import type { Manifest } from '../core/ports.js';
import type { Settings } from '../core/settings.js';
import { POLICY_RULES } from './policy.js';

// The objects that put the guard in force. The running pathgate may change none of them but the Guard's spec.

const ADMISSION = 'admissionregistration.k8s.io/v1';

/** Shared by all installations in a cluster. Each spec carries its own version, so the schema leaves it open. */
export function customResourceDefinitions(): Manifest[] {
  const spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return (Object.keys(OWN_KINDS) as OwnKind[]).map((plural) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${OWN_GROUP}`, labels: { 'app.kubernetes.io/name': 'pathgate' } },
    spec: {
      group: OWN_GROUP,
      scope: 'Namespaced',
      names: { kind: OWN_KINDS[plural], plural },
      versions: [
        {
          name: OWN_VERSION,
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
        },
      ],
    },
  }));
}

/** The policy, its binding, and last the settings, by which pathgate knows that there is a guard. */
export function guardObjects({
  installation,
  argocdNamespace: namespace,
}: Pick<Settings, 'installation' | 'argocdNamespace'>): Manifest[] {
  const labels = installationLabels(installation);
  const metadata = { name: `pathgate-${installation}`, labels };
  const paramKind = { apiVersion: `${OWN_GROUP}/${OWN_VERSION}`, kind: OWN_KINDS.guards };
  return [
    { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec: { paramKind, ...POLICY_RULES } },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: {
        policyName: metadata.name,
        paramRef: { name: installation, namespace, parameterNotFoundAction: 'Allow' },
        validationActions: ['Deny'],
      },
    },
    { ...paramKind, metadata: { name: installation, namespace, labels }, spec: { v: 1 } },
  ];
}
