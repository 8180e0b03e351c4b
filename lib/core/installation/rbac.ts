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
}

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

const RBAC_GROUP = 'rbac.authorization.k8s.io';

const APPLICATION_RULES: Rule[] = [
  { apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'list', 'patch'] },
  // Shows whether an owner would undo a pin.
  { apiGroups: ['argoproj.io'], resources: ['applicationsets'], verbs: ['get'] },
];

const ARGOCD_RULES: Rule[] = [
  // Sync windows.
  { apiGroups: ['argoproj.io'], resources: ['appprojects'], verbs: ['get'] },
  // Rollouts.
  { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
];

/** A Role and a RoleBinding for each namespace, with all that pathgate needs in a cluster. */
export function rbacObjects({ namespaces, argocdNamespace, subject, installation = 'default' }: RbacOptions): object[] {
  const name = `pathgate-${installation}`;
  const labels = { 'app.kubernetes.io/name': 'pathgate', 'app.kubernetes.io/instance': installation };
  const bound =
    subject.kind === 'ServiceAccount'
      ? { kind: subject.kind, name: subject.name, namespace: subject.namespace ?? argocdNamespace }
      : { apiGroup: RBAC_GROUP, kind: subject.kind, name: subject.name };

  return [...new Set([argocdNamespace, ...namespaces])].flatMap((namespace) => {
    const rules = [
      ...(namespaces.includes(namespace) ? APPLICATION_RULES : []),
      ...(namespace === argocdNamespace ? ARGOCD_RULES : []),
    ];
    const metadata = { name, namespace, labels };
    return [
      { apiVersion: `${RBAC_GROUP}/v1`, kind: 'Role', metadata, rules },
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
