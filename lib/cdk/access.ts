// How the functions reach the cluster, GitHub and Argo CD's API.

import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';

export interface EksOptions {
  /**
   * Whether to create an access entry for each role that calls the cluster. Turn it off for a cluster whose
   * authentication mode is `CONFIG_MAP`, and add the output `ClusterRoles` to `mapRoles` in `aws-auth`.
   * @default true
   */
  readonly accessEntries?: boolean;
}

/** How pathgate reaches the cluster in which Argo CD runs. */
export type ClusterAccess =
  | { readonly kind: 'eks'; readonly clusterName: string; readonly accessEntries: boolean }
  | { readonly kind: 'kubeconfig'; readonly secret?: ISecret; readonly previewSecret?: ISecret };

export const ClusterAccess = {
  /** An EKS cluster in the stack's account and region. The functions sign in with their own IAM roles. */
  eks(clusterName: string, options: EksOptions = {}): ClusterAccess {
    return { kind: 'eks', clusterName, accessEntries: options.accessEntries ?? true };
  },

  /**
   * Any cluster, by a kubeconfig that holds its credentials inline.
   * @param secret Holds the kubeconfig. By default, the one that you store as `pathgate/<installation>/kubeconfig`.
   * @param previewSecret With `pullRequests`, holds a kubeconfig that can only read. By default, the one that you store
   * as `pathgate/<installation>/preview-kubeconfig`.
   */
  kubeconfig(secret?: ISecret, previewSecret?: ISecret): ClusterAccess {
    return { kind: 'kubeconfig', secret, previewSecret };
  },
};

export interface GitHubAppOptions {
  /** The App ID or the client ID, from the App's settings page. */
  readonly appId: string | number;
  /**
   * Holds the App's `.pem` file as it is.
   * @default - the secret that you store as `pathgate/<installation>/github`
   */
  readonly privateKey?: ISecret;
}

/** How pathgate signs in to GitHub. */
export type GitHubAccess =
  | { readonly kind: 'app'; readonly appId: string | number; readonly secret?: ISecret }
  | { readonly kind: 'token'; readonly secret?: ISecret };

export const GitHubAccess = {
  /** A GitHub App. It may be installed in several organisations. */
  app(options: GitHubAppOptions): GitHubAccess {
    return { kind: 'app', appId: options.appId, secret: options.privateKey };
  },

  /**
   * A personal access token.
   * @param secret Holds the token alone. By default, the one that you store as `pathgate/<installation>/github`.
   */
  token(secret?: ISecret): GitHubAccess {
    return { kind: 'token', secret };
  },
};

/** How pathgate reads Argo CD's API. */
export interface ArgoCdAccess {
  /** `host[:port]`, with any root path, or an https URL. */
  readonly server: string;
  /**
   * Holds the token alone.
   * @default - the secret that you store as `pathgate/<installation>/argocd`
   */
  readonly token?: ISecret;
  /**
   * The certificate of the server's authority, in PEM.
   * @default - the public authorities
   */
  readonly ca?: string;
}
