// Reads a kubeconfig as kubectl does.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig, loadYaml, type User } from '@kubernetes/client-node';
import { InputError, messageOf } from '../../common/errors.js';
import { redacted } from '../../common/redact.js';

/** The cluster that kubectl would use: from `KUBECONFIG`, else `~/.kube/config`, else the Pod's service account. */
export function localKubeConfig(env: Record<string, string | undefined> = process.env): KubeConfig {
  const named = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const wanted = named.length > 0 ? named : [join(env.HOME ?? homedir(), '.kube', 'config')];
  const files = wanted.filter((file) => existsSync(file));
  if (files.length > 0) return usable(merged(files.map(fromFile)), files.join(', '));
  if (named.length === 0 && env.KUBERNETES_SERVICE_HOST) {
    const config = new KubeConfig();
    config.loadFromCluster();
    return config;
  }
  throw new InputError(`There is no kubeconfig at ${wanted.join(' or ')}. Set KUBECONFIG to the cluster's kubeconfig.`);
}

export function kubeConfigFromText(text: string): KubeConfig {
  const source = 'The kubeconfig';
  return usable(
    parsed(() => text, source, '.'),
    source,
  );
}

function fromFile(file: string): KubeConfig {
  return parsed(() => readFileSync(file, 'utf8'), file, dirname(resolve(file)));
}

function parsed(read: () => string, source: string, folder: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = read();
    if (!text.trim()) return config;
    const raw = loadYaml<{ users?: { user?: { tokenFile?: string } }[] }>(text);
    config.loadFromString(text);
    config.makePathsAbsolute(folder);
    config.users = config.users.map((user, index) => withTokenFile(user, raw.users?.[index]?.user?.tokenFile, folder));
    return config;
  } catch (error) {
    // The lines after the first quote the file, credentials and all.
    const cause = redacted(messageOf(error).replace(/\n.*/s, ''));
    throw new InputError(`${source} cannot be read as a kubeconfig: ${cause}. Check it with "kubectl config view".`);
  }
}

/** The client library overlooks kubectl's `tokenFile`, but has a provider that does the same. */
function withTokenFile(user: User, tokenFile: string | undefined, folder: string): User {
  if (!tokenFile) return user;
  return { ...user, authProvider: { name: 'tokenFile', config: { tokenFile: resolve(folder, tokenFile) } } };
}

/** As in kubectl, the first file to define something wins. The library's own merge refuses repeated names. */
function merged(configs: KubeConfig[]): KubeConfig {
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: configs.find(({ currentContext }) => currentContext)?.currentContext ?? '',
  });
  return config;
}

function usable(config: KubeConfig, source: string): KubeConfig {
  if (config.getCurrentCluster()) return config;
  throw new InputError(
    `${source} has no current context with a cluster. Choose one with "kubectl config use-context".`,
  );
}
