// The process in which `serve` makes previews.

import { answerPreviews } from '../analysis/preview/process.js';
import { argoFromEnvironment } from '../hosts/argocd.js';
import { kubernetesCluster } from '../hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../hosts/kubernetes/config.js';

answerPreviews({ cluster: kubernetesCluster(localKubeConfig()), argo: argoFromEnvironment(process.env) });
