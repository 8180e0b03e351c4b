import { mergePatch } from '../../common/merge-patch.js';
import { type Fields, fieldsOf, textOf } from '../../common/values.js';

// Argo CD, kustomize and Helm turn YAML into JSON and decode that into Go structs, whose keys match in any letter case.

type Decoder = (value: unknown) => unknown;

/** A field that is absent, empty or false is left out, as Go leaves it out when it encodes the struct again. */
export type Struct<Shape extends Record<string, Decoder>> = {
  [Name in keyof Shape]?: NonNullable<ReturnType<Shape[Name]>>;
};

/** Gives the fields of `shape` under their own spelling, and no others. */
export function struct<Shape extends Record<string, Decoder>>(shape: Shape): (value: unknown) => Struct<Shape> {
  const byFoldedName = new Map(Object.entries(shape).map((entry) => [folded(entry[0]), entry]));
  return (value) => {
    const decoded: Fields = {};
    // The JSON has its keys sorted, and a later spelling is decoded over an earlier one.
    for (const [key, written] of Object.entries(fieldsOf(value)).sort(([a], [b]) => (a < b ? -1 : 1))) {
      const [name, decode] = byFoldedName.get(folded(key)) ?? [];
      if (name === undefined || !decode) continue;
      const field = written === null ? undefined : decode(written);
      if (field === undefined || (Array.isArray(field) && field.length === 0)) delete decoded[name];
      else decoded[name] = name in decoded ? mergePatch(decoded[name], field) : field;
    }
    return decoded as Struct<Shape>;
  };
}

export function listOf<Item>(decode: (value: unknown) => Item): (value: unknown) => Item[] {
  return (value) => [value].flat().map(decode);
}

/** A number is taken as text, as in `version: 2`. */
export function text(value: unknown): string | undefined {
  return typeof value === 'number' ? String(value) : textOf(value);
}

/** Go reads YAML 1.1, which has more words for true. */
export function flag(value: unknown): true | undefined {
  return value === true || /^(y|yes|on)$/i.test(textOf(value) ?? '') || undefined;
}

function folded(key: string): string {
  return key.toUpperCase().toLowerCase();
}
