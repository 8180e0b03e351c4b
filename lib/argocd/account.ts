// The account with which pathgate reads Argo CD's API.

const name = 'pathgate';

/** `config` is for argocd-cm, and `rbac` for argocd-rbac-cm. A key of its own leaves the user's `policy.csv` alone. */
export const ARGOCD_ACCOUNT: { name: string; config: Record<string, string>; rbac: Record<string, string> } = {
  name,
  config: { [`accounts.${name}`]: 'apiKey' },
  rbac: { [`policy.${name}.csv`]: `p, ${name}, applications, get, */*, allow` },
};
