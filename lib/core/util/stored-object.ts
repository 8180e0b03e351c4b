import { z } from 'zod';

/** Keeps the fields that a later release has added. They stay out of the type, so that a misspelt field is still an error. */
export function storedObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.looseObject(shape) as unknown as z.ZodObject<Shape>;
}
