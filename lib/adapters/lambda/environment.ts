import { InputError } from '../../core/errors.js';

export function requiredVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new InputError(`${name} is not set. The Pathgate construct sets it: deploy the stack again.`);
  return value;
}
