import { userInfo } from 'node:os';

export function whoAmI(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}
