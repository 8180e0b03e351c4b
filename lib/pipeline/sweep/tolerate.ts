/** Notes an error, so that the sweep can go on with all else and fail at its end. */
export type Tolerate = (error: unknown) => undefined;
