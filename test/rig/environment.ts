import { devNull } from 'node:os';

const NOWHERE = 'http://127.0.0.1:1';

/** No test may reach a real cloud, cluster or metadata address, whatever the machine is signed in to. */
export const SAFE_VARIABLES = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_DEFAULT_REGION: 'us-east-1',
  AWS_ENDPOINT_URL: NOWHERE,
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  KUBECONFIG: '/nonexistent/kubeconfig',
};

const PERSONAL = /^(?:(?:ARGOCD|AWS|GH|GIT|GITHUB|KUBERNETES|PATHGATE)_.*|CI|FORCE_COLOR|NO_COLOR)$/;

/** The environment for a program under test, without the user's own settings. An undefined value unsets a variable. */
export function childEnvironment(overrides: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !PERSONAL.test(name));
  return { ...Object.fromEntries(inherited), ...SAFE_VARIABLES, GITHUB_API_URL: NOWHERE, ...overrides };
}
