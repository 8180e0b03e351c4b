import { z } from 'zod';

/** Why something cannot be served: a stable code for machines, and the cause and the cure for people. */
export interface Problem {
  code: string;
  message: string;
  fix: string;
}

export const problemSchema = z.object({ code: z.string(), message: z.string(), fix: z.string() });
