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

/** A Helm repository on the stand-in's port. Each version that is published has the image `web:<version>`. */
export function chartRepository(github: GitHub, name: string) {
  const repoURL = `${github.url}/${name}`;
  const files: Record<string, string | Buffer> = {};
  const versions: object[] = [];
  let downloads = 0;
  let isAway = false;
  github.intercept(({ path }) => {
    if (!(path in files)) return undefined;
    if (isAway) return { status: 503, body: '' };
    if (path.endsWith('.tgz')) downloads++;
    return { status: 200, body: files[path] };
  });
  return {
    downloads: () => downloads,
    setAway(away: boolean): void {
      isAway = away;
    },
    source: { repoURL, chart: CHART.name },
    publish(version: string): void {
      const repository = createRepository();
      const chart = { ...CHART, version };
      repository.commit({ ...chartFiles(CHART.name, `web:${version}`), 'web/Chart.yaml': stringify(chart) });
      files[`/${name}/${version}.tgz`] = execFileSync('git', ['archive', '--format=tgz', 'HEAD'], {
        cwd: repository.dir,
      });
      repository.remove();
      versions.push({ ...chart, urls: [`${repoURL}/${version}.tgz`] });
      files[`/${name}/index.yaml`] = stringify({ apiVersion: 'v1', entries: { [CHART.name]: versions } });
    },
  };
}
