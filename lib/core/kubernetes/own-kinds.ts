// pathgate's custom resources. The domain is one that is reserved for private use.

export const OWN_GROUP = 'pathgate.internal';
export const OWN_VERSION = 'v1';

/** By their plural. */
export const OWN_KINDS = { guards: 'Guard', rolloutstates: 'RolloutState' } as const;
export type OwnKind = keyof typeof OWN_KINDS;
