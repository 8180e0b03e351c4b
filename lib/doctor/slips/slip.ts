import type { Finding } from '../finding.js';

export type Field = (string | number)[];

/** A finding on how an object is written, with the field that it is about. */
export interface Slip extends Finding {
  field: Field;
}
