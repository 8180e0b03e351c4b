export {
  type ArgoCdAccess,
  ClusterAccess,
  type EksOptions,
  GitHubAccess,
  type GitHubAppOptions,
} from './cdk/access.js';
export { Pathgate } from './cdk/pathgate.js';
export type { PathgateProps } from './cdk/props.js';
export type { WebhookEndpoint } from './common/names.js';
export type { DriftPolicy, Mode, PathChoice } from './common/settings.js';
