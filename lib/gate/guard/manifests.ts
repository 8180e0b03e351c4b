import { previewName } from '../../common/names.js';
import { type Manifest, OWN_GROUP, OWN_KINDS, OWN_VERSION, type OwnKind, type Right } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { POLICY_RULES } from './policy.js';

// The objects that `install` makes: the guard, and pathgate's RBAC. The running pathgate may change only the Guard's spec.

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

export interface RbacSubject {
  kind: 'Group' | 'User' | 'ServiceAccount';
  name: string;
  /** For a ServiceAccount. Argo CD's namespace if left out. */
  namespace?: string;
}

export interface RbacOptions {
  namespaces: string[];
  argocdNamespace: string;
  subject: RbacSubject;
  installation?: string;
  /** For the people who hold, roll back and pause, and not for the installation. */
  onCall?: boolean;
  /** For the preview function, which gets only the installation's rights to read. */
  preview?: boolean;
  applicationSets?: boolean;
}

interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

const RBAC_GROUP = 'rbac.authorization.k8s.io';

const APPLICATION_RULES: Rule[] = [
  { apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'list', 'patch'] },
  // A preview shows what the set that owns an Application would generate.
  { apiGroups: ['argoproj.io'], resources: ['applicationsets'], verbs: ['get'] },
  { apiGroups: [''], resources: ['events'], verbs: ['create'] },
];

const APPLICATION_SET_RULES: Rule[] = [
  { apiGroups: ['argoproj.io'], resources: ['applicationsets'], verbs: ['list', 'patch'] },
  // Shows which Applications a refresh has created or edited.
  { apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['watch'] },
];

const ARGOCD_RULES: Rule[] = [
  // Sync windows.
  { apiGroups: ['argoproj.io'], resources: ['appprojects'], verbs: ['get'] },
  // Rollouts and holds.
  { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
];

/** Argo CD's own settings are ConfigMaps in the same namespace, so the installation itself does not get these. */
const HOLD_RULE: Rule = { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'update', 'delete'] };

/** The guard's settings and the rollouts' progress. Only `install` can create a Guard, or touch the policy. */
function guardRules(installation: string, onCall: boolean): Rule[] {
  const apiGroups = [OWN_GROUP];
  if (onCall) {
    return [
      { apiGroups, resources: ['guards'], verbs: ['get', 'list', 'update'] },
      { apiGroups, resources: ['rolloutstates'], verbs: ['get', 'list', 'create', 'update'] },
    ];
  }
  return [
    { apiGroups, resources: ['guards'], verbs: ['get', 'list'] },
    { apiGroups, resources: ['guards'], resourceNames: [installation], verbs: ['update'] },
    { apiGroups, resources: ['rolloutstates'], verbs: ['get', 'list', 'create', 'update', 'delete'] },
  ];
}

function readOnly(rules: Rule[]): Rule[] {
  return rules
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb === 'get' || verb === 'list') }))
    .filter(({ verbs }) => verbs.length > 0);
}

function rulesIn(namespace: string, options: Omit<RbacOptions, 'subject'>): Rule[] {
  const { namespaces, argocdNamespace, installation = 'default', onCall, preview, applicationSets } = options;
  const rules = [
    ...(namespaces.includes(namespace) ? APPLICATION_RULES : []),
    ...(namespaces.includes(namespace) && applicationSets && !onCall ? APPLICATION_SET_RULES : []),
    ...(namespace === argocdNamespace ? [...ARGOCD_RULES, ...guardRules(installation, onCall === true)] : []),
    ...(namespace === argocdNamespace && onCall ? [HOLD_RULE] : []),
  ];
  return preview ? readOnly(rules) : rules;
}

/** Each single right that `rbacObjects` gives. */
export function rightsOf(options: Omit<RbacOptions, 'subject'>): Right[] {
  return [...new Set([options.argocdNamespace, ...options.namespaces])].flatMap((namespace) =>
    rulesIn(namespace, options).flatMap(
      ({ apiGroups: [group = ''], resources: [resource = ''], resourceNames, verbs }) =>
        verbs.map((verb) => ({ namespace, group, resource, verb, name: resourceNames?.[0] })),
    ),
  );
}

export function installationLabels(installation: string): Record<string, string> {
  return { 'app.kubernetes.io/name': 'pathgate', 'app.kubernetes.io/instance': installation };
}

/** A Role and a RoleBinding for each namespace, with all that pathgate needs in a cluster. */
export function rbacObjects(options: RbacOptions): Manifest[] {
  const { namespaces, argocdNamespace, subject, installation = 'default', onCall, preview } = options;
  // No installation's name has a colon.
  const name = preview ? previewName(installation) : `pathgate-${installation}${onCall ? ':on-call' : ''}`;
  const labels = installationLabels(installation);
  const bound =
    subject.kind === 'ServiceAccount'
      ? { kind: subject.kind, name: subject.name, namespace: subject.namespace ?? argocdNamespace }
      : { apiGroup: RBAC_GROUP, kind: subject.kind, name: subject.name };

  return [...new Set([argocdNamespace, ...namespaces])].flatMap((namespace) => {
    const metadata = { name, namespace, labels };
    return [
      { apiVersion: `${RBAC_GROUP}/v1`, kind: 'Role', metadata, rules: rulesIn(namespace, options) },
      {
        apiVersion: `${RBAC_GROUP}/v1`,
        kind: 'RoleBinding',
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind: 'Role', name },
        subjects: [bound],
      },
    ];
  });
}
