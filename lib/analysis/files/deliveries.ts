import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../common/errors.js';
import { type Fields, fieldsOf, isPlainObject } from '../../common/values.js';
import { type Push, parsePayload, parsePush } from '../../git/events.js';
import { accessError, FileError, fileName, isFolder, lineAt, readText } from './text.js';

interface Recording {
  file: string;
  /** GitHub's id, which a bare payload lacks. */
  id?: string;
}

export interface RecordedPush extends Recording {
  repo: string;
  push: Push;
  payload: Fields;
}

export type RecordedDelivery = RecordedPush | (Recording & { event: string });

const FORMS = "Give a push payload, a delivery saved from GitHub's API, or a Lambda URL event.";

/** The deliveries in these files, in order. A folder stands for its JSON files, sorted by name. */
export async function readDeliveries(paths: string[]): Promise<RecordedDelivery[]> {
  const deliveries: RecordedDelivery[] = [];
  for (const path of paths) {
    for (const file of await filesAt(path)) deliveries.push(...deliveriesIn(await readText(file), fileName(file)));
  }
  return deliveries;
}

async function filesAt(path: string): Promise<string[]> {
  if (!(await isFolder(path))) return [path];
  const names = await readdir(path).catch((error: unknown) => {
    throw accessError(path, error);
  });
  const files = names.filter((name) => /^[^.].*\.json$/i.test(name));
  if (files.length === 0) throw new FileError(path, undefined, `this folder holds no .json file. ${FORMS}`);
  return files.sort(new Intl.Collator('en', { numeric: true }).compare).map((name) => join(path, name));
}

function deliveriesIn(text: string, file: string): RecordedDelivery[] {
  // A form-encoded webhook's body is `payload=…`.
  const value = text.startsWith('payload=') ? text.trim() : parseJsonFile(text.trim() === '' ? '[]' : text, file);
  const deliveries = [value].flat().map((item, index) => {
    const read = deliveryOf(item);
    if (!('error' in read)) return { file, ...read };
    throw new FileError(file, undefined, `${Array.isArray(value) ? `item ${index + 1}: ` : ''}${read.error}. ${FORMS}`);
  });
  if (deliveries.length === 0) throw new FileError(file, undefined, `it is empty. ${FORMS}`);
  return deliveries;
}

function parseJsonFile(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // Node's message can quote the text, which may hold a secret, so only the position is taken from it.
    const position = / at position (\d+)(?: \(line.*\))?$/.exec(messageOf(error))?.[1];
    throw new FileError(
      file,
      position === undefined ? undefined : lineAt(text, Number(position)),
      'this is not valid JSON. Give one value, with no headers, comments, final commas or Markdown fence.',
    );
  }
}

type Read = Omit<RecordedPush, 'file'> | { id?: string; event: string } | { error: string };

function deliveryOf(value: unknown): Read {
  const { headers, body, event, id } = unwrap(value);
  const header = (name: string): string | undefined => {
    const found = Object.entries(fieldsOf(headers)).find(([key]) => key.toLowerCase() === name)?.[1];
    return typeof found === 'string' ? found : undefined;
  };
  const recording = { id: header('x-github-delivery') ?? (typeof id === 'string' ? id : undefined) };
  const kind = header('x-github-event') ?? (typeof event === 'string' ? event : undefined);
  if (kind && kind !== 'push') return { ...recording, event: kind };
  if (body === undefined && id !== undefined) {
    return { error: "this entry from GitHub's list of deliveries has no payload; ask for the delivery by its id" };
  }

  const decoded = typeof body === 'string' ? parsePayload(body) : { payload: body };
  if ('error' in decoded) return decoded;
  const payload = fieldsOf(decoded.payload);
  if (!kind && ('zen' in payload || 'hook_id' in payload)) return { ...recording, event: 'ping' };
  const parsed = parsePush(payload);
  return 'error' in parsed ? parsed : { ...recording, ...parsed, payload };
}

function unwrap(value: unknown): { body: unknown; headers?: unknown; event?: unknown; id?: unknown } {
  const fields = fieldsOf(value);
  const { guid, event, headers, body, isBase64Encoded } = fields;
  // People also save only the `request` part of a delivery.
  const request = 'payload' in fields ? fields : fields.request;
  if (isPlainObject(request) || guid !== undefined) {
    const { payload, headers: sent } = fieldsOf(request);
    // For a form-encoded hook, the payload may be recorded as the form's one field.
    return { headers: sent, event, id: guid, body: fieldsOf(payload).payload ?? payload ?? undefined };
  }
  if (body === undefined) return { body: value };
  const encoded = isBase64Encoded === true && typeof body === 'string';
  return { headers, body: encoded ? Buffer.from(body, 'base64').toString() : body };
}
