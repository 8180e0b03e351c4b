// What a merge would do to each hand edit, given how the Application is synced.
import { type Application, autoSyncIsOn, selfHeals } from '../../argocd/application.js';
import type { DriftPolicy } from '../../common/settings.js';
import { editName, isSecret } from '../../drift/edits.js';
import type { JudgedEdit } from '../../drift/keep.js';
import type { AppConfig } from '../../gate/config.js';

/** `unguarded`: Argo CD syncs it whole at any commit, even one that renders nothing new. `manual`: only a person does. */
export type Handling = DriftPolicy | 'unguarded' | 'manual';

/** `isGuarded`: the guard is installed, and the merge leaves the Application's sources as they are. */
export function handlingOf(app: Application, { mode, onDrift }: AppConfig, isGuarded: boolean): Handling {
  if (!autoSyncIsOn(app)) return 'manual';
  return isGuarded && mode === 'guard' && !selfHeals(app) ? onDrift : 'unguarded';
}

/** A judged edit without its values. */
export interface NamedEdit {
  name: string;
  fate: JudgedEdit['fate'];
  cause?: string;
  /** A sync with no ignore rule takes it away. That leaves most additions alone. */
  isUndoneBySync: boolean;
  /** Of a Secret's value that Git has too, and may be changing. */
  isMasked: boolean;
}

export function handEdits(edits: JudgedEdit[]): NamedEdit[] {
  return edits
    .filter(({ isByHand }) => isByHand)
    .map((edit) => ({
      name: editName(edit),
      fate: edit.fate,
      ...(edit.fate === 'lost' && { cause: edit.cause }),
      isUndoneBySync: edit.fate === 'kept' ? edit.field !== undefined : edit.fate !== 'adopted',
      isMasked: isSecret(edit.resource) && edit.path[0] === 'data' && edit.deployed !== undefined,
    }));
}

export type Outlook = 'cannot be kept' | 'holds' | 'overwritten' | 'until synced' | 'may stay' | 'stays' | 'adopted';

export function outlookOf(edit: NamedEdit, handling: Handling, isNoop: boolean): Outlook {
  if (edit.fate === 'adopted') return 'adopted';
  if (!edit.isUndoneBySync) return 'stays';
  if (handling === 'manual') return 'until synced';
  if (handling === 'unguarded') return 'overwritten';
  if (isNoop) return 'stays';
  if (handling === 'hold') return 'holds';
  if (handling === 'revert' || edit.fate === 'overwritten') return 'overwritten';
  if (edit.fate === 'lost') return 'cannot be kept';
  return edit.isMasked ? 'may stay' : 'stays';
}
