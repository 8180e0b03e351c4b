// The process in which the preview function makes previews.

import { answerPreviews } from '../lib/analysis/preview/process.js';
import { lambdaArgo } from '../lib/hosts/lambda/argocd.js';
import { lambdaCluster } from '../lib/hosts/lambda/cluster.js';

answerPreviews({ cluster: lambdaCluster({ isPreview: true }), argo: lambdaArgo() });
