import { z } from 'zod';
import { labelSelectorSchema, selects } from '../kubernetes/selector.js';
import { isPlainObject } from '../util/plain-object.js';
import { parseYaml } from '../util/yaml.js';

// Argo CD's own settings, in the ConfigMap `argocd-cm`.

/** Argo CD reads only ConfigMaps with this label. */
export const ARGOCD_CONFIG_SELECTOR = 'app.kubernetes.io/part-of=argocd';

export type ArgocdConfig = Record<string, string>;

const configMap = z.object({
  metadata: z.object({ name: z.literal('argocd-cm') }),
  data: z.record(z.string(), z.string()),
});

export function argocdConfigIn(configMaps: unknown[]): ArgocdConfig {
  return configMaps.map((one) => configMap.safeParse(one).data?.data).find(Boolean) ?? {};
}

/** A setting whose text is YAML. Argo CD goes on without one that it cannot read, and so do we. */
export function yamlSetting(config: ArgocdConfig, key: string): unknown {
  const parsed = parseYaml(config[key] ?? '');
  return 'values' in parsed ? parsed.values[0] : undefined;
}

const globalProject = z.object({ projectName: z.string(), labelSelector: labelSelectorSchema.nullish() });
const labelled = z.object({
  metadata: z.object({ name: z.string(), labels: z.record(z.string(), z.string()).optional() }),
});

/** The names of the global projects whose settings this AppProject inherits. */
export function globalProjectsOf(project: unknown, config: ArgocdConfig): string[] {
  const { name, labels } = labelled.safeParse(project).data?.metadata ?? {};
  return [yamlSetting(config, 'globalProjects')]
    .flat()
    .filter(isPlainObject)
    .flatMap((entry) => {
      const { projectName, labelSelector } = globalProject.safeParse(entry).data ?? {};
      return projectName && projectName !== name && selects(labelSelector ?? {}, labels) ? projectName : [];
    });
}
