const ONE_CHANGE =
  'Argo CD trusts the payload and patches at once. pathgate first reads Git and the Application, and stores its decision.';

/** Why a target is missed, by its id in `targets.ts`. A reason is printed only beside a miss. */
export const REASONS: Record<string, string> = {
  'latency 100': ONE_CHANGE,
  'latency 1000': ONE_CHANGE,
  shared: 'pathgate also reads each Application before it writes, and stores its decision.',
};
