/** What the process that makes previews may take: the time for one, and its heap. The stack sizes its function by them. */
export const PREVIEW_LIMITS = { seconds: 120, megabytes: 1536 } as const;
