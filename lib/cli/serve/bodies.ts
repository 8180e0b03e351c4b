import type { IncomingMessage } from 'node:http';
import { LIMITS } from '../../core/limits.js';
import { answer, TOO_LARGE, type WebhookAnswer } from '../../pipeline/receive.js';

/** Gives a request's body, or the answer that takes its place. The rest of a refused body is dropped as it comes. */
export type BodyReader = (request: IncomingMessage) => Promise<Buffer | WebhookAnswer>;

/** What a piece costs beside its bytes, so that a body sent a byte at a time is not taken for a small one. */
const PIECE_BYTES = 512;
const CROWDED = answer(503, 'too many large bodies are arriving at once; the next sweep will find the push');
const CUT_SHORT = answer(400, 'the body was cut short');

interface Held {
  cost: number;
  end(result: Buffer | WebhookAnswer): void;
}

/** Nobody knows who sent a body until it is whole. When room runs out the largest goes, so a usual push still gets in. */
export function bodyReader(mostBytes: number = LIMITS.heldBodyBytes): BodyReader {
  const held = new Set<Held>();
  let total = 0;

  return (request) =>
    new Promise((resolve) => {
      const pieces: Buffer[] = [];
      let size = 0;
      const body: Held = {
        cost: 0,
        end(result) {
          if (held.delete(body)) total -= body.cost;
          pieces.length = 0;
          resolve(result);
        },
      };
      held.add(body);
      request.on('data', (piece: Buffer) => {
        if (!held.has(body)) return;
        size += piece.length;
        if (size > LIMITS.bodyBytes) return body.end(TOO_LARGE);
        pieces.push(piece);
        body.cost += piece.length + PIECE_BYTES;
        total += piece.length + PIECE_BYTES;
        while (total > mostBytes) [...held].reduce((a, b) => (b.cost > a.cost ? b : a)).end(CROWDED);
      });
      request.on('end', () => body.end(Buffer.concat(pieces))).on('error', () => body.end(CUT_SHORT));
    });
}
