import { posix } from 'node:path';

/** One Application of a public repository. */
export interface App {
  name: string;
  path: string;
  helm?: { valueFiles: string[]; parameters: { name: string; value: string }[] };
  /** The `pathgate/ignore` that its team would write, where a template computes the names of its files. */
  ignore?: string;
}

/** Finds a repository's Applications among its files. Most are generated, so their manifests cannot be used. */
type Fleet = (files: string[]) => App[];

const nameOf = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]+/g, '-');

const overlays =
  (pattern: RegExp): Fleet =>
  (files) =>
    files
      .filter((file) => file.endsWith('/kustomization.yaml'))
      .map(posix.dirname)
      .filter((path) => pattern.test(path))
      .map((path) => ({ name: nameOf(path), path }));

/** An Application for each value file that `pattern` matches. */
const releases =
  (pattern: RegExp, parameters: string[] = []): Fleet =>
  (files) =>
    files
      .filter((file) => pattern.test(file))
      .map((file) => ({
        name: nameOf(file),
        path: posix.dirname(file),
        helm: {
          valueFiles: [posix.basename(file)],
          parameters: parameters.map((name) => ({ name, value: 'example' })),
        },
      }));

const ignoringOtherEnvironments = (app: App): App => {
  const own = app.helm?.valueFiles[0]?.replace(/^values-|\.yaml$/g, '');
  const folders = ['image-tags', 'helm-versions'].map((folder) => `${app.path}/${folder}`);
  return { ...app, ignore: folders.map((folder) => `${folder}/*; !${folder}/${own}`).join('; ') };
};

export const FLEETS: Record<string, Fleet> = {
  'lsst-sqre/phalanx': releases(/^applications\/[^/]+\/values-(idfdev|idfprod|usdfdev|summit)\.yaml$/, [
    'global.baseUrl',
    'global.environmentName',
    'global.host',
    'global.vaultSecretsPath',
  ]),
  'redhat-appstudio/infra-deployments': overlays(/^components\/[^/]+\/(staging|production)(\/(?!base$)[^/]+)?$/),
  'vehagn/homelab': overlays(/^k8s\/(apps|infra)\/[^/]+\/.+$/),
  'clearlybaffled/homelab': overlays(/^cluster\/(argocd|(apps\/[^/]+|kube-system)\/[^/]+)$/),
  'gnunn-gitops/cluster-config': overlays(/^(components\/.+\/overlays|clusters\/overlays\/[^/]+\/components)\/[^/]+$/),
  'alphagov/govuk-helm-charts': (files) =>
    releases(/^charts\/[^/]+\/values-(integration|staging|production)\.yaml$/)(files).map(ignoringOtherEnvironments),
};
