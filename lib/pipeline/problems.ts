import type { Log, LogFields } from '../core/ports.js';
import type { Problem } from '../core/problem.js';

export function reportProblem(log: Log, app: string, { code, message, fix }: Problem, fields: LogFields = {}): void {
  log.warn('cannot serve an Application', { ...fields, app, code, cause: message, fix });
}
