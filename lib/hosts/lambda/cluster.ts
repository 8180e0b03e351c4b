// A function's connection to the cluster, by EKS or by a kubeconfig in a secret.

import { EKSClient } from '@aws-sdk/client-eks';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { InputError } from '../../common/errors.js';
import { VARIABLES } from '../../common/names.js';
import type { Cluster, EventWriter, RightsReview } from '../../common/ports.js';
import { fromSecret } from '../aws/secrets.js';
import { settingsFromEnvironment } from '../environment.js';
import { type KubernetesCluster, kubernetesCluster } from '../kubernetes/cluster.js';
import { kubeConfigFromText } from '../kubernetes/config.js';
import { type Caller, type Cures, eksCures, kubeconfigCures } from '../kubernetes/cures.js';
import { eksCluster } from '../kubernetes/eks.js';
import { requiredVariable } from './handler.js';

/** A function has none of the files or programs that a kubeconfig can name, and a secret must not start one. */
function clusterOf(kubeconfig: string, cures: Cures): KubernetesCluster {
  const config = kubeConfigFromText(kubeconfig);
  const user = config.getCurrentUser();
  if (user?.exec || user?.authProvider || user?.certFile || user?.keyFile || config.getCurrentCluster()?.caFile) {
    throw new InputError('The kubeconfig names a program or a file. Give its token and certificates inline.');
  }
  return kubernetesCluster(config, { cures });
}

function connection(caller: Caller): () => Promise<KubernetesCluster> {
  const eksName = process.env[VARIABLES.eksCluster];
  if (eksName) {
    const roleArn = requiredVariable(VARIABLES.roleArn);
    return eksCluster(new EKSClient(), eksName, (description) => eksCures(caller, roleArn, eksName, description));
  }
  const id = requiredVariable(VARIABLES.kubeconfigSecretId);
  const cures = kubeconfigCures(caller, `the kubeconfig of the secret ${id}`);
  return fromSecret(new SecretsManagerClient(), id, (kubeconfig) => clusterOf(kubeconfig, cures));
}

/** One object for the function's whole life, while the endpoint and credentials behind it are renewed. */
export function lambdaCluster({ isPreview = false } = {}): Cluster & EventWriter & RightsReview {
  const current = connection({ settings: settingsFromEnvironment(process.env), isPreview });
  return {
    async *listApplications(...args) {
      yield* (await current()).listApplications(...args);
    },
    getApplication: async (...args) => (await current()).getApplication(...args),
    patchApplication: async (...args) => (await current()).patchApplication(...args),
    getProject: async (...args) => (await current()).getProject(...args),
    getApplicationSet: async (...args) => (await current()).getApplicationSet(...args),
    async *listApplicationSets(...args) {
      yield* (await current()).listApplicationSets(...args);
    },
    patchApplicationSet: async (...args) => (await current()).patchApplicationSet(...args),
    applicationsVersion: async (...args) => (await current()).applicationsVersion(...args),
    watchApplications: async (...args) => (await current()).watchApplications(...args),
    listConfigMaps: async (...args) => (await current()).listConfigMaps(...args),
    tryPatchApplication: async (...args) => (await current()).tryPatchApplication(...args),
    getOwn: async (...args) => (await current()).getOwn(...args),
    listOwn: async (...args) => (await current()).listOwn(...args),
    putOwn: async (...args) => (await current()).putOwn(...args),
    deleteOwn: async (...args) => (await current()).deleteOwn(...args),
    review: async (...args) => (await current()).review(...args),
    createEvent: async (...args) => (await current()).createEvent(...args),
  };
}
