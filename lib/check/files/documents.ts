import type { Field } from '../../common/values.js';

/** The documents of one file. Lines are worked out only when asked for, since that costs more than parsing. */
export interface Documents {
  values: unknown[];
  /** The line of a field of a document, or of the nearest thing around it that the file has. */
  lineOf(document: number, field: Field): number;
}
