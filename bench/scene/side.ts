import type { Addresses } from './origin/origin.js';
import type { Payload } from './origin/pusher.js';

/** What a pathgate is pointed at. */
export interface Surroundings {
  github: Addresses;
  /** The file's path. */
  kubeconfig: string;
}

/** A commit that has been made, and the Applications that it concerns. */
export interface Change {
  payload: Payload;
  apps: number[];
}

/** Something that takes deliveries and writes to Applications. */
export interface Side {
  /** Throws unless the delivery is accepted. */
  deliver(change: Change): Promise<void>;
  /** Waits until all the work that the change caused is over. */
  finished(change: Change): Promise<void>;
  stop(): Promise<unknown>;
}
