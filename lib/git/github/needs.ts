// What pathgate's settings need of a GitHub App, in the names of GitHub's API.

import type { Settings } from '../../common/settings.js';

export type Permission = 'contents' | 'metadata' | 'statuses' | 'pull_requests';

export interface Needs {
  permissions: Partial<Record<Permission, 'read' | 'write'>>;
  events: string[];
}

export function githubNeeds({ commitStatus, pullRequests }: Pick<Settings, 'commitStatus' | 'pullRequests'>): Needs {
  return {
    permissions: {
      contents: 'read',
      metadata: 'read',
      ...(commitStatus && { statuses: 'write' }),
      ...(pullRequests && { pull_requests: 'write' }),
    },
    events: pullRequests ? ['push', 'pull_request'] : ['push'],
  };
}
