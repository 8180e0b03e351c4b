import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';

// For tests of the mode `refresh` and of the paths annotation, which the defaults leave unused.

export const REFRESH = { defaultMode: 'refresh', defaultPaths: 'annotation' } as const;
export const REFRESH_SETTINGS = { ...DEFAULT_SETTINGS, ...REFRESH };
