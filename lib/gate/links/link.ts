// A link is something outside pathgate that a push needs on its way: a right, a route, a secret or a setting.

/** What a try of one link has shown. */
export interface Proof {
  /** The link's stable code, such as `patch` or `webhook`. */
  link: string;
  /** `unknown`: pathgate cannot tell, and the message says why. */
  outcome: 'ok' | 'broken' | 'unknown';
  /** What was seen. */
  message: string;
  /** The cure, or for `unknown` how a person can tell. */
  fix?: string;
}
