import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isPlainObject } from '../../common/values.js';
import { type Push, parsePayload, parsePush } from '../../git/events.js';
import { splitHeaders } from './headers.js';
import { jsonDocuments } from './json-documents.js';
import { accessError, FileError, fileName, isFolder, lineFinder, readText } from './text.js';

type Fields = Record<string, unknown>;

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

function deliveriesIn(saved: string, file: string): RecordedDelivery[] {
  const { headers, body: text } = splitHeaders(saved);
  if (/^\s*[a-z]/i.test(text) && !/^\s*(?:payload=|null\b)/.test(text)) {
    const line = lineFinder(text)(text.search(/\S/));
    throw new FileError(file, line, `this is neither JSON nor headers with JSON below them. ${FORMS}`);
  }
  const documents = /^\s*payload=/.test(text) ? { values: [text.trim()], lineOf: () => 1 } : jsonDocuments(text, file);
  const deliveries = documents.values.flatMap((value, document) =>
    (Array.isArray(value) ? value : [value]).map((item, index) => {
      const read = deliveryOf(item, headers);
      if (!('error' in read)) return { file, ...read };
      const line = documents.lineOf(document, Array.isArray(value) ? [index] : []);
      throw new FileError(file, line, `${read.error}. ${FORMS}`);
    }),
  );
  if (deliveries.length === 0) throw new FileError(file, 1, `it is empty. ${FORMS}`);
  return deliveries;
}

type Read = Omit<RecordedPush, 'file'> | { id?: string; event: string } | { error: string };

function deliveryOf(value: unknown, headersAbove: Fields): Read {
  const { headers = headersAbove, body, event, id } = unwrap(value);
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
  // A delivery's request is also saved by itself.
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

function fieldsOf(value: unknown): Fields {
  return isPlainObject(value) ? value : {};
}
