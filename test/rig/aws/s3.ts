// S3, as far as the CDK's command uploads to it.

import { createHash } from 'node:crypto';
import { Answer, Fault, rest, xml } from './protocol.js';

export function s3Service() {
  const buckets = new Map<string, Map<string, Buffer>>();

  function objectsIn(bucket: string) {
    const objects = buckets.get(bucket);
    if (!objects) throw new Fault('NoSuchBucket', 'The specified bucket does not exist', 404);
    return objects;
  }

  function ifThere(bucket: string, output: object) {
    objectsIn(bucket);
    return output;
  }

  return {
    protocol: {
      ...rest({
        GetBucketLocation: /^GET \/(?<bucket>[^/]+)\/?\?location\b/,
        GetBucketEncryption: /^GET \/(?<bucket>[^/]+)\/?\?encryption\b/,
        ListObjectsV2: /^GET \/(?<bucket>[^/]+)\/?\?.*list-type=2/,
        PutObject: /^PUT \/(?<bucket>[^/]+)\/(?<key>[^?]+)\?x-id=PutObject$/,
      }),
      write: (output) => new Answer(200, xml(output)),
      refuse: ({ code, message, status }) => new Answer(status, xml({ Error: { Code: code, Message: message } })),
    },
    buckets,
    read(bucket: string, key: string): Buffer {
      const object = objectsIn(bucket).get(key);
      if (!object) throw new Fault('NoSuchKey', 'The specified key does not exist.', 404);
      return object;
    },
    operations: {
      GetBucketLocation: ({ bucket }) => ifThere(bucket, { LocationConstraint: '' }),
      GetBucketEncryption: ({ bucket }) =>
        ifThere(bucket, {
          ServerSideEncryptionConfiguration: {
            Rule: { ApplyServerSideEncryptionByDefault: { SSEAlgorithm: 'aws:kms' } },
          },
        }),
      /** The first match alone, which is all that the CDK asks for. */
      ListObjectsV2({ bucket, prefix = '' }) {
        const [Key, object] = [...objectsIn(bucket)].find(([key]) => key.startsWith(prefix)) ?? [];
        return { ListBucketResult: { KeyCount: object ? 1 : 0, Contents: object && { Key, Size: object.length } } };
      },
      PutObject({ bucket, key }, { body }) {
        objectsIn(bucket).set(key, body);
        return new Answer(200, '', { etag: `"${createHash('md5').update(body).digest('hex')}"` });
      },
    },
  };
}
