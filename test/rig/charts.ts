import { execFileSync } from 'node:child_process';
import { dump as stringify } from 'js-yaml';
import type { GitHub } from './github.js';
import { deploymentYaml } from './manifests.js';
import { createRepository } from './repository.js';

const CHART = { apiVersion: 'v2', name: 'web', version: '1.0.0' };

/** A Helm chart in `dir`, whose one Deployment takes `replicas` from the values. */
export function chartFiles(dir: string, image?: string): Record<string, string> {
  return {
    [`${dir}/Chart.yaml`]: stringify(CHART),
    [`${dir}/values.yaml`]: 'replicas: 1\n',
    [`${dir}/templates/web.yaml`]: deploymentYaml({ image }).replace('replicas: 1', 'replicas: {{ .Values.replicas }}'),
  };
}

/** Serves that chart from a Helm repository on the stand-in's port, and returns the source that names it. */
export function publishChart(github: GitHub) {
  const repository = createRepository();
  repository.commit(chartFiles(CHART.name));
  const archive = execFileSync('git', ['archive', '--format=tgz', repository.head()], { cwd: repository.dir });
  repository.remove();
  const repoURL = `${github.url}/charts`;
  const entries = { [CHART.name]: [{ ...CHART, urls: [`${repoURL}/web.tgz`] }] };
  const files: Record<string, string | Buffer> = {
    '/charts/index.yaml': stringify({ apiVersion: 'v1', entries }),
    '/charts/web.tgz': archive,
  };
  github.intercept(({ path }) => (path in files ? { status: 200, body: files[path] } : undefined));
  return { repoURL, chart: CHART.name, targetRevision: CHART.version };
}
