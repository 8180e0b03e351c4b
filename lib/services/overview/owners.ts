import type { Application } from '../../core/argocd/application.js';
import { hiddenEdits, OWNER_HIDES_EDITS } from '../../core/config/owner-problems.js';
import { waivedCodes } from '../../core/config/waivers.js';
import { messageOf } from '../../core/errors.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { DEFAULT_SETTINGS, type Mode } from '../../core/settings.js';
import { ownerReader } from '../fleet/owners.js';
import type { Notice } from './notices.js';

export interface OwnerCheck {
  /** Never throws: an owner that cannot be read is among the notices. */
  hiddenEdits(app: Application, mode: Mode): Promise<Problem[]>;
  notices(): Notice[];
}

export function ownerCheck(open: () => Cluster): OwnerCheck {
  const readOwner = ownerReader(open, DEFAULT_SETTINGS.argocdNamespace);
  let cause: string | undefined;
  return {
    async hiddenEdits(app, mode) {
      if (waivedCodes(app.metadata.annotations).includes(OWNER_HIDES_EDITS)) return [];
      const owner = await readOwner(app).catch((error: unknown) => {
        cause ??= messageOf(error);
        return undefined;
      });
      return hiddenEdits(app, mode, owner);
    },
    notices: () =>
      cause
        ? [
            {
              code: 'owner-unread',
              message: `An owner was not read, and may keep edits in Git from arriving. ${cause}`,
            },
          ]
        : [],
  };
}
